/* Loads a JSON file into a table in memory, and queries it. */
#include "../request.h"

#include <sqlite3.h>

static const char load[] = "CREATE TABLE nodes AS SELECT key, atom, path FROM json_tree(?1)";
static const char queries[] =
    "CREATE INDEX by_atom ON nodes(atom);"
    "SELECT key, count(*), max(atom), avg(length(atom)) FROM nodes GROUP BY key ORDER BY key;"
    "SELECT a.atom, b.atom FROM nodes a JOIN nodes b USING (path)"
    "    WHERE a.key = 'name' AND b.key = 'numeric' ORDER BY 1;"
    "SELECT exp(1), pow(2, 0.5), datetime(1e9, 'unixepoch', 'localtime'), typeof(random());";

struct reader {
    uint64_t sum;
    unsigned char *stray;
};

const void *library_with_globals(void) {
    return sqlite3_open;
}

static int on_row(void *data, int count, char **values, char **names) {
    struct reader *reader = data;
    if (reader->stray)
        sqlite3_snprintf(STRAY_SIZE, (char *)reader->stray, "%s", names[0]);
    for (int i = 0; i < count; i++)
        reader->sum = digest_text(reader->sum, values[i]);
    return 0;
}

long serve(void *argument) {
    const struct request *request = argument;
    struct reader reader = {0, request->stray};
    sqlite3 *database;
    sqlite3_stmt *loading = NULL;
    if (sqlite3_open(":memory:", &database) != SQLITE_OK ||
        sqlite3_prepare_v2(database, load, -1, &loading, NULL) != SQLITE_OK ||
        sqlite3_bind_text(loading, 1, (const char *)request->input, -1, NULL) != SQLITE_OK ||
        sqlite3_step(loading) != SQLITE_DONE ||
        sqlite3_exec(database, queries, on_row, &reader, NULL) != SQLITE_OK)
        reader.sum = 0;
    sqlite3_finalize(loading);
    sqlite3_close(database);
    return (long)reader.sum;
}
