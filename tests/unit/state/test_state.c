#include "unit/unit.h"

#include "base/random.h"
#include "model/allocation.h"
#include "model/job.h"
#include "unit/state/notes.h"

#include <stdio.h>

/* The search gives, in order, just the entries that `prefix` and `owner` allow. */
static void assert_finds(struct cursor cursor, const struct strmap *expected, const char *prefix,
                         const char *owner)
{
    vec_each (entry, expected) {
        if (!text_starts_with(entry->key, prefix) || (owner && !text_equal(entry->value, owner)))
            continue;
        const struct note *note = cursor_next(&cursor);
        assert_non_null(note);
        assert_string_equal(note->name, entry->key);
        assert_string_equal(note->owner, entry->value);
    }
    assert_null(cursor_next(&cursor));
}

static void change_at_random(struct batch *batch, struct strmap *expected, struct random *random,
                             bool shrinking)
{
    static const char *const owners[] = {"", "a", "ab", "b"};
    char name[16];
    snprintf(name, sizeof name, "%d", (int)random_below(random, 1500));
    const struct note *note = batch_get(batch, &notes_table, KEY(name));
    assert_int_equal(note != NULL, strmap_get(expected, name) != NULL);
    if (note && (shrinking || random_below(random, 4) == 0)) {
        batch_delete(batch, &notes_table, note);
        strmap_remove(expected, name);
    } else if (!shrinking) {
        const char *owner = owners[random_below(random, ARRAY_LEN(owners))];
        put_note(batch, name, owner);
        strmap_set(expected, name, owner);
    }
}

TEST(indexes_agree_with_a_sorted_map_under_random_batches)
{
    AUTO(free_state) struct state *state = state_new(note_tables);
    AUTO(strmap_clear) struct strmap expected = {0};
    struct random random = {{5}};
    for (int round = 0; round < 60; round++) {
        AUTO(batch_clear) struct batch batch = batch_start(state);
        for (int i = 0; i < 300; i++)
            change_at_random(&batch, &expected, &random, round >= 20 && round < 50);
        batch_apply(&batch, state);
        assert_int_equal(state_count(state, &notes_table), expected.len);
        assert_finds(state_all(state, &notes_table), &expected, "", NULL);
        assert_finds(state_find_prefix(state, &notes_table, BY_KEY, KEY("12")), &expected, "12", NULL);
        assert_finds(state_find(state, &notes_table, NOTES_BY_OWNER, KEY("a")), &expected, "", "a");
    }
}

TEST(a_record_keeps_its_create_index_and_a_reversed_batch_restores_it)
{
    AUTO(free_state) struct state *state = state_new(note_tables);
    AUTO(batch_clear) struct batch first = batch_start(state);
    put_note(&first, "n", "a");
    batch_apply(&first, state);

    AUTO(batch_clear) struct batch second = batch_start(state);
    struct note *edited = batch_edit(&second, &notes_table, state_get(state, &notes_table, KEY("n")));
    text_set(&edited->owner, "b");
    assert_string_equal(note_owner(state, "n"), "a");
    batch_apply(&second, state);
    assert_string_equal(note_owner(state, "n"), "b");
    assert_int_equal(edited->record.create_index, first.index);
    assert_int_equal(edited->record.modify_index, first.index + 1);

    batch_reverse(&second);
    batch_apply(&second, state);
    assert_string_equal(note_owner(state, "n"), "a");
    assert_int_equal(state_index(state), second.index);
}

TEST(keys_that_differ_late_are_ordered_and_replaced_however_many_they_are)
{
    AUTO(free_state) struct state *state = state_new(note_tables);
    AUTO(strmap_clear) struct strmap expected = {0};
    struct random random = {{6}};
    for (int round = 0; round < 8; round++) {
        AUTO(batch_clear) struct batch batch = batch_start(state);
        for (int i = 0; i < 800; i++) {
            AUTO(free_text) char *name = text_format("a-long-name-%d", (int)random_below(&random, 4000));
            const char *owner = random_below(&random, 8) ? "a-long-owner" : "\xc3\xa9";
            put_note(&batch, name, owner);
            strmap_set(&expected, name, owner);
        }
        batch_apply(&batch, state);
    }
    AUTO(free_state) struct state *copy = state_new(note_tables);
    state_copy(copy, state);
    assert_finds(state_all(copy, &notes_table), &expected, "", NULL);
    assert_finds(state_find(copy, &notes_table, NOTES_BY_OWNER, KEY("\xc3\xa9")), &expected, "", "\xc3\xa9");
}

TEST(a_record_that_is_edited_between_measurements_is_stored_as_it_ends_up)
{
    AUTO(free_state) struct state *state = state_new(note_tables);
    AUTO(batch_clear) struct batch batch = batch_start(state);
    for (int i = 0; i < 10; i++) {
        AUTO(free_text) char *owner = text_format("owner-%d", i * 100);
        put_note(&batch, "n", owner);
        assert_false(batch_is_full(&batch));
    }
    size_t size = batch_size(&batch);
    assert_contains(batch.changes.items[0].stored.data, "owner-900");
    assert_int_equal(size, sizeof "notes/n" - 1 + batch.changes.items[0].stored.len);
}

TEST(a_packed_record_outlives_its_original_and_can_be_edited)
{
    struct allocation *loose = record_new(&type_allocation);
    loose->id = text_dup("id");
    loose->job = record_new(&type_job);
    strlist_add(&loose->waits_for, "other");
    struct task_event *event = task_state_add_event(map_put(&loose->task_states, "web"), "Started", 1, "Up");
    strmap_set(&event->details, "key", "value");
    allocation_set_verdict(loose, VERDICT_UNHEALTHY, "why", 2);
    AUTO(unref_record) struct allocation *expected = record_edit(loose);

    struct allocation *packed = record_pack(loose);
    record_unref(loose);
    assert_true(type_equal(&type_allocation, packed, expected));
    AUTO(unref_record) struct allocation *edited = record_edit(packed);
    assert_int_equal(expected->job->record.references, 3);
    record_unref(packed);
    assert_int_equal(expected->job->record.references, 2);
    assert_true(type_equal(&type_allocation, edited, expected));
    strlist_add(&edited->waits_for, "another");
}

TEST(records_that_are_edited_in_turn_are_each_stored_as_last_edited)
{
    AUTO(free_state) struct state *state = state_new(note_tables);
    AUTO(batch_clear) struct batch batch = batch_start(state);
    put_note(&batch, "a", "before");
    put_note(&batch, "b", "before");
    batch_size(&batch);
    put_note(&batch, "a", "after");
    put_note(&batch, "b", "after");
    batch_size(&batch);
    vec_each (change, &batch.changes)
        assert_contains(change->stored.data, "after");
}

TEST(a_second_state_follows_the_first_ones_trail_only_where_it_still_leads)
{
    AUTO(free_state) struct state *first = state_new(note_tables);
    AUTO(free_state) struct state *second = state_new(note_tables);
    AUTO(strmap_clear) struct strmap expected = {0};
    struct random random = {{8}};
    for (int round = 0; round < 30; round++) {
        bool is_taken_back = round % 10 == 3; /* Its splits stay, so that the two are laid out differently. */
        AUTO(strmap_clear) struct strmap forgotten = {0};
        strmap_set_all(&forgotten, &expected);
        AUTO(batch_clear) struct batch batch = batch_start(first);
        for (int i = 0; i < 300; i++)
            change_at_random(&batch, is_taken_back ? &forgotten : &expected, &random, false);
        batch_apply(&batch, first);
        if (is_taken_back)
            batch_reverse(&batch);
        batch_apply(&batch, is_taken_back ? first : second);
        assert_finds(state_all(second, &notes_table), &expected, "", NULL);
        assert_finds(state_find(second, &notes_table, NOTES_BY_OWNER, KEY("a")), &expected, "", "a");
    }
}
