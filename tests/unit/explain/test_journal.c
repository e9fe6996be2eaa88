#include "base/json.h"
#include "model/registration_changes.h"
#include "unit/unit.h"

#include <string.h>

DEFINE_CLEAR(journal_clear, struct journal, type_journal)

static void add(struct journal *journal, enum reason_kind kind, const char *check, const char *text)
{
    journal_add(journal, &(struct reason){.sequence = journal_last_sequence(journal) + 1,
                                          .kind = kind,
                                          .check_id = text_dup(check),
                                          .text = text_dup(text)});
}

static int64_t total_of(const struct journal *journal, const char *check)
{
    int64_t total = 0;
    vec_each (reason, &journal->reasons)
        total += text_equal(reason->check_id, check) ? 1 + reason->skipped : 0;
    return total;
}

TEST(a_flapping_check_pushes_nothing_else_out_and_is_still_counted)
{
    AUTO(journal_clear) struct journal journal = {0};
    add(&journal, REASON_REFUSED, NULL, "rare");
    add(&journal, REASON_CHECK_RESULT, "quiet", NULL);
    for (int i = 0; i < 1000; i++)
        add(&journal, REASON_CHECK_RESULT, "flaps", NULL);

    assert_int_equal(journal.reasons.len, 2 + 4 + 16);
    assert_string_equal(journal.reasons.items[0].text, "rare");
    assert_int_equal(journal.reasons.items[2].sequence, 3);
    assert_int_equal(journal_last_sequence(&journal), 1002);
    assert_int_equal(total_of(&journal, "quiet"), 1);
    assert_int_equal(total_of(&journal, "flaps"), 1000);
    assert_false(journal.has_lost_subjects);
}

TEST(many_subjects_with_long_texts_stay_within_the_size)
{
    AUTO(journal_clear) struct journal journal = {0};
    char text[REASON_TEXT_MAX] = {0};
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 200; i++)
        add(&journal, REASON_CHECK_RESULT, (char[]){(char)('a' + i % 10), 0}, text);
    assert_true(journal_size(&journal) <= JOURNAL_MAX_BYTES);
    assert_int_equal(total_of(&journal, "c"), 20);
    assert_false(journal.has_lost_subjects);

    for (int i = 0; i < 100; i++)
        add(&journal, REASON_CHECK_RESULT, (char[]){'z', (char)(' ' + i), 0}, text);
    assert_true(journal_size(&journal) <= JOURNAL_MAX_BYTES);
    assert_true(journal.has_lost_subjects);
}

static struct registration entry_from(const char *json)
{
    struct registration entry = {0};
    assert_int_equal(json_decode(&type_registration, json, strlen(json), JSON_INTERNAL, &entry, NULL), 0);
    return entry;
}

TEST(an_edit_gives_old_and_new_values_but_never_what_a_check_sends)
{
    AUTO(registration_clear)
    struct registration before = entry_from(
        "{\"Port\":1,\"Meta\":{\"gone\":\"a\",\"muster_fingerprint\":\"1\"},\"Checks\":[{\"CheckID\":\"c\","
        "\"Name\":\"c\",\"Definition\":{\"Interval\":1000000000,\"Path\":\"/?k=old\",\"Body\":\"old\"}}]}");
    AUTO(registration_clear)
    struct registration after = entry_from(
        "{\"Port\":2,\"Meta\":{\"muster_fingerprint\":\"2\"},\"Checks\":[{\"CheckID\":\"c\","
        "\"Name\":\"c\",\"Definition\":{\"Interval\":2000000000,\"Path\":\"/\",\"Body\":\"new\"}}]}");
    AUTO(reason_clear) struct reason reason = {0};
    registration_compare(&before, &after, &reason.changes);

    AUTO(buf_clear) struct buf text = {0};
    vec_each (change, &reason.changes)
        buf_printf(&text, "%s: %s > %s; ", change->field, text_or(change->before, "-"),
                   text_or(change->after, "-"));
    assert_string_equal(buf_text(&text),
                        "Meta.gone: \"a\" > -; Port: 1 > 2; Check \"c\" Interval: \"1s\" > \"2s\"; "
                        "Check \"c\" Path: - > -; Check \"c\" Body: - > -; ");
}

TEST(an_output_loses_the_credentials_that_it_repeats)
{
    AUTO(registration_clear)
    struct registration entry =
        entry_from("{\"Checks\":[{\"Definition\":{\"Path\":\"/up?a=1&key=s3cret\",\"Header\":"
                   "{\"Authorization\":[\"Basic dXNlcg==\"],\"Host\":[\"example.com\"]}}}]}");
    AUTO(free_text)
    char *text =
        health_output_excerpt(&entry.checks.items[0].definition,
                              "GET /up?a=1&key=s3cret: example.com rejects s3cret and dXNlcg==\n", 100);
    assert_string_equal(text, "GET /up?[hidden]: example.com rejects [hidden] and [hidden]");

    AUTO(free_text) char *cut = health_output_excerpt(NULL, "aéé", 4);
    assert_string_equal(cut, "aé...");
}
