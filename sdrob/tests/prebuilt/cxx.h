/* The C++ functions that cxx_tests.c runs. Unless it says otherwise, each returns 0 or the line of
 * its first failed check. */
#ifndef CXX_H
#define CXX_H

#ifdef __cplusplus
extern "C" {
#endif

/* `owner` is what sdrob_owner must say of each object. */
long cxx_new_and_delete(void *owner);
long cxx_new_without_room(void *unused);
long cxx_containers(void *unused);
long cxx_string_streams(void *unused);
long cxx_catch(void *unused);
long cxx_throw(void *unused);

/* Each returns how often it has been called, which it keeps in an object that needs building. */
long cxx_count_in_static(void *unused);
long cxx_count_in_thread(void *unused);
long cxx_count_in_static_map(void *unused);
long cxx_count_in_thread_vector(void *unused);

/* Returns 1 if the constructor of its static ran to the end, which with an argument it does not. */
long cxx_static_that_throws(void *throws);

#ifdef __cplusplus
}
#endif

#endif
