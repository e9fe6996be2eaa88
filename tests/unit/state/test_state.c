#include "unit/unit.h"

#include "base/random.h"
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
