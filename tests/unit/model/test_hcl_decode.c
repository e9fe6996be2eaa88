#include "unit/unit.h"

#include "base/json.h"
#include "lang/hcl/hcl.h"
#include "model/hcl_decode.h"

#include <string.h>

struct shelf {
    uint64_t unset;
    char *name;
    int64_t width;
};

struct room {
    bool lit;
    nanos wait;
    char *owner;
    struct strlist tags;
    struct strmap notes;
    struct shelf *top;
    VEC(struct shelf) shelves;
    struct value extra;
};

#define AT(member) offsetof(struct shelf, member)
static const struct field shelf_fields[] = {
    {"Name", "name", &type_string, AT(name), .flags = FIELD_LABEL},
    {"Width", "width", &type_int, AT(width), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
static const struct type type_shelf = STRUCT_TYPE_WITH_UNSET(struct shelf, shelf_fields);

#define AT(member) offsetof(struct room, member)
static const struct field room_fields[] = {
    {"Lit", "lit", &type_bool, AT(lit), .flags = FIELD_OMIT_EMPTY},
    {"Wait", "wait", &type_duration, AT(wait), .flags = FIELD_OMIT_EMPTY},
    {"Owner", "owner", &type_string, AT(owner), .flags = FIELD_REQUIRED | FIELD_OMIT_EMPTY},
    {"Keeper", "keeper", &type_string, AT(owner), .flags = FIELD_ALIAS},
    {"Tags", "tags", &type_strlist, AT(tags), .flags = FIELD_OMIT_EMPTY},
    {"Notes", "notes", &type_strmap, AT(notes), .flags = FIELD_OMIT_EMPTY},
    {"Top", "top", POINTER_TO(&type_shelf), AT(top), .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY},
    {"Shelves", "shelf", LIST_OF(&type_shelf), AT(shelves), .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY},
    {"Extra", "extra", &type_value, AT(extra), .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
static const struct type type_room = STRUCT_TYPE(struct room, room_fields);
DEFINE_CLEAR(room_clear, struct room, type_room)

static void decode_plank(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object)
{
    struct room *room = object;
    hcl_decode_block(decoder, block, &type_shelf, vec_insert(&room->shelves, 0));
}

static bool tolerate_colour(struct hcl_decoder *decoder, const char *name, struct span where,
                            UNUSED void *object)
{
    if (text_equal(name, "colour"))
        diagnostics_warn(decoder->diagnostics, where, "no effect");
    return text_equal(name, "colour");
}

static const struct hcl_rules rules[] = {
    {&type_room, (const struct hcl_special[]){{"plank", NULL, decode_plank, 1}, {0}}, tolerate_colour},
    {0},
};

/* Decodes each text in turn, and gives the room as JSON followed by the errors and warnings. */
static char *outcome(enum hcl_version version, bool merge, const char *const *texts)
{
    AUTO(room_clear) struct room room = {0};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    for (; *texts; texts++) {
        struct source source = {"f", *texts, strlen(*texts)};
        AUTO(hcl_body_clear) struct hcl_body body = {0};
        hcl_read(&source, &(struct hcl_options){version}, &body, &diagnostics);
        hcl_decode(&(struct hcl_decoder){&diagnostics, rules, .merge = merge}, &body, &type_room, &room);
    }
    struct buf out = {0};
    json_encode(&type_room, &room, 0, &out);
    vec_each (diagnostic, &diagnostics)
        buf_printf(&out, "|%zu: %s", diagnostic->line, diagnostic->message);
    return buf_take(&out);
}

TEST(each_version_converts_and_repeats_as_nomad_does)
{
    static const char *const rows[][3] = {
        {"lit = \"true\"", "\"Lit\":true", "\"Lit\":true"},
        {"lit = 1", "|2: \"lit\" must be true or false, not 1", "\"Lit\":true"},
        {"top a { width = \"2\" }", "\"Width\":2", "\"Width\":2"},
        {"top a { width = 1.5 }", "must be a whole number, not 1.5", "\"Width\":1}"},
        {"top a {}", "{\"Name\":\"a\",\"Width\":null}", "{\"Name\":\"a\",\"Width\":null}"},
        {"top a { name = \"b\" }", "\"Name\":\"b\"", "\"Name\":\"b\""},
        {"top {}", "takes one label", "takes one label"},
        {"top a {}\ntop a {}", "|3: only one \"top\" block", "|3: only one \"top\" block"},
        {"top = { a = { width = 1 } }", "\"top\" is a block", "{\"Name\":\"a\",\"Width\":1}"},
        {"tags = \"a\"", "must be a list, not \"a\"; put it in [ ]", "\"Tags\":[\"a\"]"},
        {"tags = [\"a\"]\ntags = [1]", "is set twice", "\"Tags\":[\"a\",\"1\"]"},
        {"tags {}", "is not a block", "is not a block"},
        {"wait = 30", "\"Wait\":30,", "\"Wait\":30,"},
        {"wait = \"30\"", "must be a duration", "must be a duration"},
        {"wait = \"1h1.5m\"", "\"Wait\":3690000000000", "\"Wait\":3690000000000"},
        {"notes = { a = true, b = 1.50, c = 0022 }", "{\"a\":\"true\",\"b\":\"1.5\",\"c\":\"22\"}",
         "{\"a\":\"1\",\"b\":\"1.5\",\"c\":\"18\"}"},
        {"notes { a = 1 }\nnotes { b = 2 }", "only one \"notes\" block", "{\"a\":\"1\",\"b\":\"2\"}"},
        {"keeper = \"b\"", "set twice, under two names", "\"Owner\":\"b\""},
        {"extra {\n a { b = 1 }\n}", "\"Extra\":{\"a\":[{\"b\":1}]}", "\"Extra\":{\"a\":[{\"b\":1}]}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO(free_text) char *text = text_format("owner = \"a\"\n%s", rows[i][0]);
        AUTO(free_text) char *second = outcome(HCL_2, false, (const char *const[]){text, NULL});
        AUTO(free_text) char *first = outcome(HCL_1, false, (const char *const[]){text, NULL});
        assert_contains(second, rows[i][1]);
        assert_contains(first, rows[i][2]);
    }
}

TEST(every_mistake_is_reported_and_none_twice)
{
    const char *text = "tgas = []\ncolour = 1\nlit = [][0]\nplnak a {}\nshelf a {\n width = true\n}";
    AUTO(free_text) char *result = outcome(HCL_2, false, (const char *const[]){text, NULL});
    assert_string_equal(strchr(result, '|'), "|3: a list of length 0 has no item 0"
                                             "|1: unknown attribute \"tgas\"; did you mean \"tags\"?"
                                             "|2: no effect"
                                             "|4: unknown block \"plnak\"; did you mean \"plank\"?"
                                             "|6: \"width\" must be a whole number, not true"
                                             "|1: the attribute \"owner\" is required here");
    AUTO(free_text) char *broken = outcome(HCL_2, false, (const char *const[]){"a {", NULL});
    assert_null(strstr(broken, "required"));
}

TEST(merging_lays_files_over_each_other)
{
    const char *const files[] = {
        "owner = \"a\" tags = [\"x\"] notes { a = 1 } shelf s { width = 1 } top t { width = 5 } top t {}",
        "{\"tags\": [\"y\"], \"notes\": {\"b\": 2}, \"shelf\": {\"s\": {}, \"u\": [{}]}}",
        NULL,
    };
    AUTO(free_text) char *result = outcome(HCL_1, true, files);
    assert_string_equal(result,
                        "{\"Owner\":\"a\",\"Tags\":[\"y\"],\"Notes\":{\"a\":\"1\",\"b\":\"2\"},"
                        "\"Top\":{\"Name\":\"t\",\"Width\":5},"
                        "\"Shelves\":[{\"Name\":\"s\",\"Width\":1},{\"Name\":\"u\",\"Width\":null}]}");
}

TEST(a_special_block_goes_to_its_hook)
{
    const char *text = "owner = 1\nplank c {\n width = 7\n}";
    AUTO(free_text) char *result = outcome(HCL_2, false, (const char *const[]){text, NULL});
    assert_non_null(strstr(result, "\"Shelves\":[{\"Name\":\"c\",\"Width\":7}]"));
}
