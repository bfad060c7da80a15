#include "cxx.h"

#include <sdrob.h>

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return __LINE__

namespace {

volatile long zero;

struct Shape {
    virtual ~Shape() = default;
    virtual int sides() const = 0;
};

struct Square : Shape {
    int sides() const override {
        return 4;
    }
};

struct alignas(256) Aligned {
    char byte;
};

struct Counter {
    long calls = zero;
    ~Counter() {
        zero = 0;
    }
};

struct Unwound {
    int &count;
    ~Unwound() {
        count++;
    }
};

struct Fragile {
    long value = 1;
    explicit Fragile(bool throws) {
        if (throws)
            throw std::runtime_error("not built");
    }
};

} // namespace

long cxx_new_and_delete(void *owner) {
    Shape *volatile shape = new Square;
    int *volatile numbers = new (std::nothrow) int[1000];
    Aligned *volatile aligned = new Aligned;
    REQUIRE(shape->sides() == 4 && numbers != nullptr && (uintptr_t)aligned % 256 == 0);
    for (void *object : {(void *)shape, (void *)numbers, (void *)aligned})
        REQUIRE(sdrob_owner(object) == (long)owner);
    delete shape;
    delete[] numbers;
    delete aligned;
    char *volatile refused = new (std::nothrow) char[zero + (1L << 50)];
    REQUIRE(refused == nullptr);
    return 0;
}

long cxx_new_without_room(void *) {
    try {
        char *volatile block = new char[zero + (1L << 50)];
        delete[] block;
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return __LINE__;
}

long cxx_containers(void *) {
    std::map<std::string, std::vector<int>> lists;
    std::unordered_map<int, std::shared_ptr<std::string>> names;
    for (int i = 0; i < 1000; i++) {
        lists[std::string(40, 'k') + std::to_string(i % 10)].push_back(-i);
        names[i] = std::make_shared<std::string>(i, 'x');
    }
    std::vector<int> &first = lists.begin()->second;
    std::stable_sort(first.begin(), first.end());
    std::list<int> copy(first.begin(), first.end());
    std::function<size_t(int)> length = [names](int i) { return names.at(i)->size(); };
    REQUIRE(lists.size() == 10 && copy.front() == -990 && length(999) == 999);
    return 0;
}

long cxx_string_streams(void *) {
    std::ostringstream out;
    out << "n " << 42 << ' ' << 2.5 << std::endl;
    std::istringstream in(out.str());
    std::string word;
    int whole = 0;
    double fraction = 0;
    in >> word >> whole >> fraction;
    REQUIRE(out.str() == "n 42 2.5\n" && word == "n" && whole == 42 && fraction == 2.5);
    return 0;
}

long cxx_catch(void *) {
    int unwound = 0;
    std::exception_ptr kept;
    try {
        Unwound guard{unwound};
        return std::vector<int>().at(zero + 1);
    } catch (const std::out_of_range &error) {
        REQUIRE(std::string(error.what()).find("vector") != std::string::npos);
        kept = std::current_exception();
    }
    try {
        std::rethrow_exception(kept);
    } catch (const std::logic_error &) {
        unwound++;
    }
    REQUIRE(unwound == 2 && std::current_exception() == nullptr);
    return 0;
}

long cxx_throw(void *) {
    throw std::runtime_error("nobody catches this");
}

long cxx_count_in_static(void *) {
    static Counter counter;
    return ++counter.calls;
}

long cxx_count_in_thread(void *) {
    thread_local Counter counter;
    return ++counter.calls;
}

inline std::map<long, long> &shared_map() {
    static std::map<long, long> map;
    return map;
}

long cxx_count_in_static_map(void *) {
    shared_map().emplace(shared_map().size(), 0);
    return (long)shared_map().size();
}

thread_local std::vector<int> calls_in_thread;

long cxx_count_in_thread_vector(void *) {
    calls_in_thread.push_back(0);
    return (long)calls_in_thread.size();
}

long cxx_static_that_throws(void *throws) {
    try {
        static Fragile fragile(throws != nullptr);
        return fragile.value;
    } catch (const std::runtime_error &) {
        return 0;
    }
}
