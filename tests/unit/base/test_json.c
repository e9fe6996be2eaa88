#include "unit/unit.h"

#include "base/json.h"
#include "base/random.h"

#include <string.h>

struct part {
    uint64_t unset;
    int64_t count;
    nanos delay;
    char *mode;
};

#define AT(member) offsetof(struct part, member)
static const struct field part_fields[] = {
    {"Count", "count", &type_int, AT(count), .flags = FIELD_OPTIONAL, .fallback = "1"},
    {"Delay", "delay", &type_duration, AT(delay), .flags = FIELD_OPTIONAL, .fallback = "5s"},
    {"Mode", "mode", &type_string, AT(mode), .fallback = "fail"},
    {0},
};
#undef AT
static const struct type type_part = STRUCT_TYPE_WITH_UNSET(struct part, part_fields);

struct whole {
    char *name, *secret;
    bool flag;
    uint64_t size;
    double ratio;
    nanos when;
    struct buf bytes;
    enum {
        RED,
        GREEN
    } colour;
    struct value config;
    struct part *main;
    VEC(struct part) parts;
    struct strmap meta;
    MAP(bool) switches;
};

static const struct type type_colour = ENUM_TYPE("red", "green");
#define AT(member) offsetof(struct whole, member)
static const struct field whole_fields[] = {
    {"Name", "name", &type_string, AT(name)},
    {"Secret", NULL, &type_string, AT(secret), .flags = FIELD_INTERNAL},
    {"Flag", "flag", &type_bool, AT(flag)},
    {"Size", "size", &type_uint, AT(size)},
    {"Ratio", "ratio", &type_float, AT(ratio)},
    {"When", "when", &type_time, AT(when)},
    {"Bytes", "bytes", &type_bytes, AT(bytes)},
    {"Colour", "colour", &type_colour, AT(colour)},
    {"Config", "config", &type_value, AT(config)},
    {"Main", "main", POINTER_TO(&type_part), AT(main)},
    {"Parts", "part", LIST_OF(&type_part), AT(parts)},
    {"Meta", "meta", &type_strmap, AT(meta)},
    {"Switches", "switches", MAP_TO(&type_bool), AT(switches)},
    {0},
};
#undef AT
static const struct type type_whole = STRUCT_TYPE(struct whole, whole_fields);
DEFINE_CLEAR(whole_clear, struct whole, type_whole)

static int decode(const char *text, unsigned flags, struct whole *out, struct error *err)
{
    return json_decode(&type_whole, text, strlen(text), flags, out, err);
}

static void fill(const struct type *type, void *value, struct random *random)
{
    static const char *const texts[] = {"", "a", "\"\\/\n\x01", "日本😀", "b c"};
    const char *text = texts[random_below(random, ARRAY_LEN(texts))];
    uint64_t bits = random_next(random) >> random_below(random, 64);
    if (type->kind == TYPE_STRUCT) {
        fields_each (field, type)
            fill(field->type, field_in(value, field), random);
    } else if (type->kind == TYPE_LIST || type->kind == TYPE_MAP) {
        for (uint64_t i = bits % 4; i > 0; i--)
            fill(type->element, collection_add(type, value, texts[random_below(random, 5)]), random);
    } else if (type->kind == TYPE_POINTER) {
        fill(type->element, pointer_create(type, value), random);
    } else if (type->kind == TYPE_VALUE) {
        value_set(value, text, (struct value){.kind = VALUE_FLOAT, .number = (double)bits / 7});
    } else if (type->kind == TYPE_BYTES) {
        buf_add(value, &bits, bits % 8);
    } else if (type->kind == TYPE_STRING) {
        text_set(value, text);
    } else if (type->kind == TYPE_FLOAT) {
        *(double *)value = (double)bits / 3;
    } else {
        bits = type->size == sizeof bits ? bits >> 1 : bits % 2;
        memcpy(value, &bits, type->size);
    }
}

TEST(any_value_survives_copying_and_encoding)
{
    struct random random = {{3}};
    for (int i = 0; i < 300; i++) {
        AUTO(whole_clear) struct whole original = {0};
        AUTO(whole_clear) struct whole copy = {0};
        AUTO(whole_clear) struct whole read = {0};
        fill(&type_whole, &original, &random);
        type_copy(&type_whole, &copy, &original);
        AUTO(free_text)
        char *text = json_encode_text(&type_whole, &copy, JSON_INTERNAL | (i % 2 ? JSON_PRETTY : 0));
        assert_int_equal(decode(text, JSON_INTERNAL | JSON_STRICT, &read, NULL), 0);
        assert_true(type_equal(&type_whole, &original, &read));
        read.main->count++;
        assert_false(type_equal(&type_whole, &original, &read));
    }
}

TEST(zero_differs_from_absent)
{
    AUTO(whole_clear) struct whole whole = {0};
    assert_int_equal(
        decode("{\"main\":{\"DELAY\":7},\"Parts\":[{\"Count\":0,\"Delay\":null},{}]}", 0, &whole, NULL), 0);
    AUTO(free_text) char *given = json_encode_text(&type_part, &whole.parts.items[0], 0);
    assert_string_equal(given, "{\"Count\":0,\"Delay\":null,\"Mode\":\"\"}");

    fields_inherit(&type_part, &whole.parts.items[0], whole.main);
    type_apply_defaults(&type_whole, &whole);
    AUTO(free_text) char *completed = json_encode_text(LIST_OF(&type_part), &whole.parts, 0);
    assert_string_equal(completed, "[{\"Count\":0,\"Delay\":7,\"Mode\":\"fail\"},"
                                   "{\"Count\":1,\"Delay\":5000000000,\"Mode\":\"fail\"}]");
}

TEST(the_public_api_neither_shows_nor_takes_internal_fields)
{
    AUTO(whole_clear) struct whole whole = {0};
    assert_int_equal(decode("{\"Secret\":\"posted\"}", 0, &whole, NULL), 0);
    assert_null(whole.secret);
    text_set(&whole.secret, "kept");
    AUTO(free_text) char *text = json_encode_text(&type_whole, &whole, 0);
    assert_null(strstr(text, "kept"));
}

TEST(bad_json_is_refused_with_its_place)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: expected a JSON value, but the JSON ends"},
        {"{\"Name\":\"a\",}", "line 1, column 13: expected a key in double quotes, found '}'"},
        {"{'Name':1}", "column 2: expected a key in double quotes"},
        {"{“Name”:1}", "found '“' (U+201C)"},
        {"{\"Ratio\":NaN}", "column 10: expected a JSON value"},
        {"{\"Size\":01}", "column 10: expected ',' or '}'"},
        {"{\"Size\":18446744073709551616}", "Size: expected a whole number"},
        {"{\r\n\"Parts\":[{},{\"Count\":\"2\"}]}",
         "line 2, column 22: Parts[1].Count: expected a whole number"},
        {"{\"Colour\":\"blue\"}", "Colour: expected one of \"red\", \"green\""},
        {"{\"Name\":\"a\\u0000\"}", "cannot hold \\u0000"},
        {"{\"Name\":\"\xff\"}", "the byte 0xff"},
        {"{\"Other\":[1,]}", "expected a JSON value, found ']'"},
        {"{} {}", "expected the end of the JSON"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct whole whole = {0};
        struct error err;
        assert_int_equal(decode(cases[i][0], 0, &whole, &err), -1);
        assert_contains(err.message, cases[i][1]);
        assert_true(type_is_empty(&type_whole, &whole));
    }
}

TEST(nesting_is_limited)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, "{\"Config\":");
    buf_add_repeated(&text, '[', 100000);
    struct error err;
    assert_int_equal(decode(text.data, 0, &(struct whole){0}, &err), -1);
    assert_contains(err.message, "limit of 128 levels");
}

TEST(a_file_gets_all_its_errors_at_once)
{
    const char *text = "{\n\t\"Name\": 1,\n\t\"Flag\": \"é\", \"Size\": -1\n}";
    struct source source = {"job.json", text, strlen(text)};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    assert_int_equal(json_decode_source(&type_whole, &source, 0, &(struct whole){0}, &diagnostics), -1);
    AUTO(buf_clear) struct buf out = {0};
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &out);
    assert_int_equal(diagnostics.errors, 3);
    assert_contains(out.data, "job.json:3:23: error: Size: expected a whole number that is not negative\n"
                              "    3 |  \"Flag\": \"é\", \"Size\": -1\n"
                              "      |                       ^^\n");
}

TEST(indenting_matches_pretty_writing)
{
    AUTO(whole_clear) struct whole whole = {0};
    fill(&type_whole, &whole, &(struct random){{4}});
    AUTO(free_text) char *compact = json_encode_text(&type_whole, &whole, 0);
    AUTO(free_text) char *pretty = json_encode_text(&type_whole, &whole, JSON_PRETTY);
    AUTO(buf_clear) struct buf indented = {0};
    json_indent(compact, strlen(compact), &indented);
    assert_string_equal(indented.data, pretty);
}
