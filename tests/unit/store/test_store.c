#include "unit/unit.h"

#include "base/file.h"
#include "base/random.h"
#include "store/store.h"
#include "unit/state/notes.h"

#include <signal.h>
#include <sqlite3.h>
#include <sys/resource.h>

struct place {
    char *directory, *path;
};

static struct place make_place(void)
{
    loop_init();
    char *directory = mkdtemp(text_format("%s/store-XXXXXX", text_or(getenv("TMPDIR"), "/tmp")));
    assert_non_null(directory);
    return (struct place){directory, text_format("%s/state.db", directory)};
}

static void remove_place(struct place *place)
{
    directory_remove(place->directory, NULL);
    free(place->directory);
    free(place->path);
    loop_finish();
}

static struct store *open_at(const struct place *place, const struct table *const *tables, struct error *err)
{
    struct backend *backend = sqlite_backend_open(place->path, SQLITE_SYNCED, err);
    return backend ? store_open(backend, tables, err) : NULL;
}

struct outcome {
    bool done, failed;
};

static void note_outcome(void *context, UNUSED uint64_t index, const struct error *err)
{
    *(struct outcome *)context = (struct outcome){true, err != NULL};
}

static void commit_note(struct store *store, const char *name, const char *owner, struct outcome *outcome)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    put_note(&batch, name, owner);
    assert_int_equal(store_commit(store, &batch, outcome ? note_outcome : NULL, outcome, NULL), 0);
}

static void await(const bool *done)
{
    while (!*done)
        loop_turn();
}

static void store_two_notes(const struct place *place)
{
    struct store *store = open_at(place, note_tables, NULL);
    commit_note(store, "a/b", "one", NULL);
    commit_note(store, "c", "two", NULL);
    store_close(store);
}

static void tamper(const struct place *place, const char *sql)
{
    sqlite3 *db;
    assert_int_equal(sqlite3_open(place->path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

TEST(readers_see_a_write_only_once_it_is_durable)
{
    AUTO(remove_place) struct place place = make_place();
    struct store *store = open_at(&place, note_tables, NULL);
    struct outcome outcome = {0};
    commit_note(store, "n", "me", &outcome);
    assert_string_equal(note_owner(store_pending(store), "n"), "me");
    assert_null(note_owner(store_durable(store), "n"));
    await(&outcome.done);
    assert_false(outcome.failed);
    assert_string_equal(note_owner(store_durable(store), "n"), "me");
    store_close(store);
}

TEST(the_index_survives_the_deletion_of_the_latest_record)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    struct store *store = open_at(&place, note_tables, NULL);
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    uint64_t index = batch.index;
    batch_delete(&batch, &notes_table, state_get(store_pending(store), &notes_table, KEY("c")));
    store_commit(store, &batch, NULL, NULL, NULL);
    store_close(store);

    store = open_at(&place, note_tables, NULL);
    assert_int_equal(state_index(store_durable(store)), index);
    assert_string_equal(note_owner(store_durable(store), "a/b"), "one");
    assert_null(note_owner(store_durable(store), "c"));
    store_close(store);
}

TEST(a_damaged_record_costs_that_record_only)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    tamper(&place, "UPDATE records SET value = replace(value, 'two', 'twa')");
    struct store *store = open_at(&place, note_tables, NULL);
    assert_string_equal(note_owner(store_durable(store), "a/b"), "one");
    assert_null(note_owner(store_durable(store), "c"));
    assert_true(strlist_has(store_damaged(store), "notes/c"));
    store_close(store);
}

static void assert_refused_untouched(const struct place *place, const struct table *const *tables,
                                     const char *why)
{
    AUTO(buf_clear) struct buf before = {0};
    AUTO(buf_clear) struct buf after = {0};
    struct error err;
    file_read(place->path, SIZE_MAX - 1, &before, NULL);
    assert_null(open_at(place, tables, &err));
    assert_contains(err.message, why);
    assert_contains(err.message, place->path);
    file_read(place->path, SIZE_MAX - 1, &after, NULL);
    assert_true(before.len > 0 && buf_equal(&before, &after));
}

TEST(what_a_newer_release_wrote_is_refused_untouched)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    struct table older = notes_table;
    older.version = 0;
    assert_refused_untouched(&place, (const struct table *[]){&older, NULL}, "format version 1");
    assert_refused_untouched(&place, (const struct table *[]){NULL}, "no such table");
    tamper(&place, "PRAGMA user_version = 2");
    assert_refused_untouched(&place, note_tables, "a newer muster wrote it");

    const char junk[] = "This is no database, though it is long enough to have had the header of one.";
    file_replace(place.path, junk, sizeof junk, 0600, NULL);
    assert_refused_untouched(&place, note_tables, "the file is damaged");
}

TEST(a_failed_write_is_taken_back_with_those_after_it_and_later_ones_work)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    struct store *store = open_at(&place, note_tables, NULL);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    struct outcome first = {0};
    struct outcome second = {0};
    commit_note(store, "c", "lost", &first);
    loop_turn();
    commit_note(store, "d", "lost", &second);
    await(&second.done);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(first.failed && second.failed);
    assert_string_equal(note_owner(store_pending(store), "c"), "two");
    assert_null(note_owner(store_pending(store), "d"));

    commit_note(store, "e", "kept", NULL);
    store_close(store);
    store = open_at(&place, note_tables, NULL);
    assert_string_equal(note_owner(store_durable(store), "c"), "two");
    assert_string_equal(note_owner(store_durable(store), "e"), "kept");
    store_close(store);
}

TEST(a_batch_past_the_limit_is_refused_whole)
{
    AUTO(remove_place) struct place place = make_place();
    struct store *store = open_at(&place, note_tables, NULL);
    AUTO(buf_clear) struct buf owner = {0};
    buf_add_repeated(&owner, 'x', BATCH_MAX_BYTES);
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    put_note(&batch, "small", "");
    put_note(&batch, "large", owner.data);
    struct error err;
    assert_int_equal(store_commit(store, &batch, NULL, NULL, &err), -1);
    assert_int_equal(err.kind, ERROR_TOO_LARGE);
    assert_null(note_owner(store_pending(store), "small"));
    store_close(store);
}

struct watcher {
    struct waiter waiter;
    bool woken, timed_out;
};

static void on_wake(struct waiter *waiter, bool timed_out)
{
    struct watcher *watcher = CONTAINER_OF(waiter, struct watcher, waiter);
    assert_false(watcher->woken);
    watcher->woken = true;
    watcher->timed_out = timed_out;
}

TEST(a_waiter_wakes_for_its_own_keys_only)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    struct store *store = open_at(&place, note_tables, NULL);
    static const char *const owners[] = {"two", "three", "one"};
    struct watcher watchers[ARRAY_LEN(owners)] = {0};
    for (size_t i = 0; i < ARRAY_LEN(owners); i++) {
        store_watch(store, &watchers[i].waiter, &notes_table, NOTES_BY_OWNER, KEY(owners[i]));
        waiter_park(&watchers[i].waiter, NANOS_NEVER, on_wake);
    }
    commit_note(store, "c", "three", NULL);
    await(&watchers[0].woken);
    await(&watchers[1].woken);
    assert_false(watchers[0].timed_out || watchers[1].timed_out || watchers[2].woken);

    waiter_park(&watchers[2].waiter, clock_monotonic(), on_wake);
    await(&watchers[2].woken);
    assert_true(watchers[2].timed_out);
    store_close(store);
}

static void commit_at_random(struct store *store, struct random *random)
{
    AUTO(batch_clear) struct batch batch = batch_start(store_pending(store));
    for (int i = 0; i < 200; i++) {
        AUTO(free_text) char *name = text_format("%d", (int)random_below(random, 600));
        const struct note *note = batch_get(&batch, &notes_table, KEY(name));
        if (note && random_below(random, 2))
            batch_delete(&batch, &notes_table, note);
        else
            put_note(&batch, name, random_uuid(random).text);
    }
    struct outcome outcome = {0};
    store_commit(store, &batch, note_outcome, &outcome, NULL);
    await(&outcome.done);
}

static char *all_notes(const struct store *store)
{
    struct buf text = {0};
    cursor_each (note, struct note, state_all(store_durable(store), &notes_table))
        buf_printf(&text, "%s=%s ", note->name, note->owner);
    return buf_take(&text);
}

TEST(each_key_keeps_one_row_through_deletions_failures_and_restarts)
{
    AUTO(remove_place) struct place place = make_place();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    struct random random = {{7}};
    struct store *store = open_at(&place, note_tables, NULL);
    for (int round = 1; round <= 24; round++) {
        bool fails = round % 3 == 2;
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){fails ? 0 : usual.rlim_cur, usual.rlim_max});
        commit_at_random(store, &random);
        setrlimit(RLIMIT_FSIZE, &usual);
        assert_int_equal(store_is_failing(store), fails);
        if (round % 6)
            continue;
        AUTO(free_text) char *before = all_notes(store);
        store_close(store);
        store = open_at(&place, note_tables, NULL);
        AUTO(free_text) char *after = all_notes(store);
        assert_string_equal(after, before);
    }
    store_close(store);
}

TEST(writing_a_damaged_record_again_repairs_it)
{
    AUTO(remove_place) struct place place = make_place();
    store_two_notes(&place);
    tamper(&place, "UPDATE records SET key = 'notes/c'");
    struct store *store = open_at(&place, note_tables, NULL);
    commit_note(store, "c", "three", NULL);
    store_close(store);
    store = open_at(&place, note_tables, NULL);
    AUTO(free_text) char *notes = all_notes(store);
    assert_string_equal(notes, "c=three ");
    assert_int_equal(store_damaged(store)->len, 0);
    store_close(store);
}
