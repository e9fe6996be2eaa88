#include "unit/unit.h"

#include "base/entropy.h"
#include "base/json.h"
#include "base/utf8.h"
#include "lang/hcl/hcl.h"

#include <crypt.h>
#include <string.h>

struct row {
    const char *text, *expected;
};

/* The body as JSON, or else the errors. Warnings follow either. */
static char *outcome(const char *text, const struct hcl_options *options)
{
    struct source source = {"f", text, strlen(text)};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    struct buf out = {0};
    if (hcl_read(&source, options, &body, &diagnostics) == 0) {
        AUTO(value_clear) struct value value = hcl_body_to_value(&body);
        json_encode(&type_value, &value, 0, &out);
    }
    diagnostics_render(&diagnostics, SEVERITY_ERROR, &out);
    diagnostics_render(&diagnostics, SEVERITY_WARNING, &out);
    return buf_take(&out);
}

/* An expectation that starts with "{" is the whole result; any other is a part of it. */
static void check_with(const struct hcl_options *options, const char *text, const char *expected)
{
    AUTO(free_text) char *result = outcome(text, options);
    if (*expected == '{')
        assert_string_equal(result, expected);
    else
        assert_contains(result, expected);
}

static void check(const char *text, const char *expected)
{
    check_with(&(struct hcl_options){0}, text, expected);
}

static void check_rows(enum hcl_version version, const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        check_with(&(struct hcl_options){version}, rows[i].text, rows[i].expected);
}

TEST(names_that_only_the_node_knows_are_kept_byte_for_byte)
{
    static const struct row rows[] = {
        {"x = \"${NOMAD_ADDR_a-b} ${ node.class }\"", "{\"x\":\"${NOMAD_ADDR_a-b} ${ node.class }\"}"},
        {"x = \"${env[\"a.b\"]}\"", "{\"x\":\"${env[\\\"a.b\\\"]}\"}"},
    };
    check_rows(HCL_2, rows, ARRAY_LEN(rows));
    check_rows(HCL_1, rows, ARRAY_LEN(rows));
    check("x = [NOMAD_X, attr.kernel.name]", "{\"x\":[\"${NOMAD_X}\",\"${attr.kernel.name}\"]}");
    check("x = upper(\"${NOMAD_x}\")", "{\"x\":\"${NOMAD_X}\"}");
}

TEST(the_two_versions_differ_as_they_do_in_nomad)
{
    static const char *const rows[][3] = {
        {"x = NOMAD_X", "{\"x\":\"${NOMAD_X}\"}", "error: expected a value (text goes in quotes)"},
        {"# one\rx = 1\r", "bare carriage return", "{\"x\":1}"},
        {"x = \"${var.x}\"", "error: unknown variable \"x\"", "{\"x\":\"${var.x}\"}"},
        {"x = \"${local.x}\"", "error: unknown local \"x\"", "{\"x\":\"${local.x}\"}"},
        {"x = \"${NOMAD_X + 1}\"", "error: the left operand: expected a number",
         "{\"x\":\"${NOMAD_X + 1}\"}"},
        {"x = \"${A:-b}\"", "write a literal \"${\" as \"$${\"", "{\"x\":\"${A:-b}\"}"},
        {"x = \"%{http_code}\"", "write a literal \"%{\" as \"%%{\"", "{\"x\":\"%{http_code}\"}"},
        {"x = \"$${A} %%{x} $$B $$$${C}\"", "{\"x\":\"${A} %{x} $$B $$${C}\"}",
         "{\"x\":\"$${A} %%{x} $$B $$$${C}\"}"},
        {"x = \"a\\.b\"", "f:1:7: error: unknown escape", "f:1:7: error: unknown escape"},
        {"x = \"a\nb\"", "f:1:5: error: this string is not closed",
         "f:1:5: error: this string is not closed"},
        {"x = <<E\n${1}\\n\n  E\n", "{\"x\":\"1\\\\n\\n\"}", "{\"x\":\"${1}\\\\n\\n  \"}"},
        {"x = <<-E\n   a\n  b\n  E", "{\"x\":\" a\\nb\\n\"}", "{\"x\":\" a\\nb\\n\"}"},
        {"x = <<E\r\na\r\nE\r\n", "\"a\\r\\n\"}f:1:5: warning: this heredoc has Windows", "{\"x\":\"a\\n\"}"},
        {"x = 0644", "{\"x\":644}", "{\"x\":420}"},
        {"x = 0x10", "error: this is not a decimal number", "{\"x\":16}"},
        {"x = { \"a\" : 1 }", "{\"x\":[{\"a\":1}]}", "error: expected \"=\" or \"{\", found \":\""},
        {"\"a\" = 1", "quoted keys go in a map", "{\"a\":1}"},
        {"a.b = 1", "a key with a dot must be quoted", "{\"a.b\":1}"},
        {"a = 1, b = 2", "attributes take no commas", "{\"a\":1,\"b\":2}"},
        {"a = 1 b = 2", "error: expected a new line, found \"b\"", "{\"a\":1,\"b\":2}"},
        {"a = 1\na = 2", "f:2:1: error: \"a\" is set twice", "{\"a\":2}"},
        {"a = [1]\na = [2]", "f:2:1: error: \"a\" is set twice", "{\"a\":[1,2]}"},
        {"a \"${b}\" {}", "error: a label cannot hold", "{\"a\":[{\"${b}\":[{}]}]}"},
        {"a b {}\na {}", "{\"a\":[{\"b\":[{}]},{}]}", "{\"a\":[{\"b\":[{}]},{}]}"},
        {"a = [{b = 1}, 2]", "{\"a\":[{\"b\":1},2]}", "{\"a\":[{\"b\":1},2]}"},
        {"{\"a\": \"${1}\", \"b\": {\"c\": {}}}", "{\"a\":1,\"b\":{\"c\":{}}}",
         "{\"a\":\"${1}\",\"b\":[{\"c\":[{}]}]}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        check(rows[i][0], rows[i][1]);
        check_with(&(struct hcl_options){HCL_1}, rows[i][0], rows[i][2]);
    }
}

TEST(files_read_the_same_however_they_were_saved)
{
    static const struct row rows[] = {
        {"\xef\xbb\xbf\tgrüße \"日本\" {\r\n\tx = 1 # é\r\n}", "{\"grüße\":[{\"日本\":[{\"x\":1}]}]}"},
        {"", "{}"},
        {"x = \u201ca\u201d", "f:1:5: error: U+201C is a curly quote"},
        {"x = \"a\u201d", "not closed by its curly quote"},
        {"x\u00a0= 1", "f:1:2: error: U+00A0 is a non-breaking space"},
        {"x = \u20131", "U+2013 is a typographic dash"},
        {"x = 'a'", "not single quotes"},
        {"x = 30s", "put a duration, size, version or address in quotes"},
        {"x = \"caf\xe9\"", "f:1:9: error: the byte 0xe9 is not UTF-8"},
        {"x = <<E\na", "f:1:5: error: this heredoc is never closed"},
        {"a {\n b {\n}", "f:1:1: error: this "},
        {"/* a", "this comment is never closed"},
    };
    check_rows(HCL_2, rows, ARRAY_LEN(rows));
    check_rows(HCL_1, rows, ARRAY_LEN(rows));

    AUTO(buf_clear) struct buf wide = {0};
    buf_add(&wide, "\xff\xfex\0=\0\"\0\xe9\0\"\0\r\0\n\0", 16);
    utf8_normalize_file(&wide);
    check(wide.data, "{\"x\":\"é\"}");
}

TEST(one_reading_reports_every_mistake_once)
{
    const char *text = "variable \"image\" { default = 1 }\n"
                       "a {\n"
                       "  b = [1 2,\n"
                       "    3]\n"
                       "  c = \"\\q\"\n"
                       "  d = uper(var.imgae)\n"
                       "  e = \"${var.imgae}${local.broken}\"\n"
                       "}\n"
                       "locals {\n"
                       "  broken = 1 +\n"
                       "}\n";
    AUTO(free_text) char *errors = outcome(text, &(struct hcl_options){0});
    assert_contains(errors, "f:3:10: error: expected \",\" or \"]\", found \"2\"");
    assert_contains(errors, "f:5:8: error: unknown escape");
    assert_contains(errors, "f:6:7: error: unknown function \"uper\"; did you mean \"upper\"?");
    assert_contains(errors, "f:10:15: error: expected a value, found the end of the line");
    assert_null(strstr(errors, "unknown local"));
    check("variable \"image\" { default = 1 }\nx = var.imgae",
          "f:2:5: error: unknown variable \"imgae\"; did you mean \"image\"?");
}

TEST(mistakes_in_expressions_and_declarations_are_named)
{
    static const struct row rows[] = {
        {"x = [1][1]", "a list of length 1 has no item 1"},
        {"x = {port = 1}.prot", "unknown attribute \"prot\"; did you mean \"port\"?"},
        {"x = 1 / 0", "division by zero"},
        {"x = \"a${null}\"", "a value in a string must not be null"},
        {"x = true ? 1 : [1]", "they are a number and a list"},
        {"x = {for v in [1, 1]: v => v}", "two items give the key \"1\""},
        {"x = \"%{ if true }\"", "not closed by %{ endif }"},
        {"x = \"%{ endfor }\"", "has no matching"},
        {"x = substr(\"a\")", "substr(): takes 3 arguments, not 1"},
        {"x = join(1, \"a\")", "join(): argument 2: expected a list"},
        {"x = base64decode(\"/w==\")", "the result is not UTF-8"},
        {"x = file(\"a\")", "file(): files are not available here"},
        {"x = uuidv4()", "random numbers are not available here"},
        {"x = meta[1 + 1]", "not known until the task runs"},
        {"locals {\n a = local.b\n b = local.a\n}", "depends on itself"},
        {"variable \"v\" {}", "variable \"v\" has no value"},
        {"variable \"v\" { type = \"string\" }", "a type is written without quotes"},
        {"variable \"v\" { defualt = 1 }", "did you mean \"default\"?"},
        {"variable \"v\" { default = upper(\"a\") }", "only a constant may be here"},
        {"variables { v = 1 }\nvariables { v = 2 }", "f:2:13: error: variable \"v\" is declared twice"},
        {"variable \"v\" {\n type = list(object({a = bool}))\n default = [{a = 2}]\n}",
         "the default of variable \"v\": item 0: \"a\": expected a bool, found a number"},
        {"variable \"v\" {\n default = 1\n validation {\n condition = var.v > 1\n error_message = \"Too "
         "few.\"\n}\n}",
         "invalid value for variable \"v\": Too few."},
        {"dynamic \"a\" {\n for_each = 1\n content {}\n}", "expected a list, set or map to walk"},
        {"dynamic \"a\" { for_each = [] }", "needs exactly one \"content\" block"},
    };
    check_rows(HCL_2, rows, ARRAY_LEN(rows));
}

TEST(what_nomad_documents_but_refuses_works)
{
    check("x = [length({a = 1}), reverse([1, 2]), convert({a = 1, b = \"x\"}, map(any))]",
          "{\"x\":[1,[2,1],{\"a\":\"1\",\"b\":\"x\"}]}");
}

TEST(inputs_override_each_other_and_must_be_declared)
{
    const char *text =
        "variables {\n a = \"\"\n b = \"\"\n c = \"\"\n n = 1\n}\nx = [var.a, var.b, var.c, var.n]";
    const char *file = "b = \"file\"\nc = \"file\"\nextra = 1";
    AUTO(strmap_clear) struct strmap flags = {0};
    strmap_set(&flags, "c", "flag");
    struct hcl_options options = {
        .environment = (const char *const[]){"NOMAD_VAR_a=env", "NOMAD_VAR_b=env", "NOMAD_VAR_n=2",
                                             "NOMAD_VAR_z=", NULL},
        .variable_files = &(struct source){"vars", file, strlen(file)},
        .variable_file_count = 1,
        .variables = &flags,
    };
    check_with(&options, text, "vars:3:1: error: the variable file sets \"extra\"");
    options.allow_undeclared = true;
    check_with(&options, text, "{\"x\":[\"env\",\"file\",\"flag\",2]}");
    strmap_set(&flags, "n", "many");
    strmap_set(&flags, "z", "1");
    check_with(&options, text,
               "the -var value of variable \"n\": expected a number, found the string \"many\"");
    check_with(&options, text, "-var sets \"z\"");
}

TEST(random_functions_give_valid_and_differing_results)
{
    const char *text = "x = [uuidv4(), uuidv4(), bcrypt(\"secret\", 4)]";
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    struct hcl_options options = {.host.fill_random = entropy_fill};
    assert_int_equal(hcl_read(&(struct source){"f", text, strlen(text)}, &options, &body, &diagnostics), 0);
    const struct value *items = hcl_body_attribute(&body, "x")->value.list.items;
    assert_true(uuid_is_valid(items[0].string) && items[0].string[14] == '4');
    assert_string_not_equal(items[0].string, items[1].string);
    assert_true(text_starts_with(items[2].string, "$2a$04$"));
    AUTO(free_memory) struct crypt_data *work = NEW(struct crypt_data);
    assert_string_equal(crypt_r("secret", items[2].string, work), items[2].string);
}

/* Locals l0 to l<count>, each made from the one before, which "X" stands for. */
static void check_chain(const char *first, const char *step, int count, const char *expected)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_printf(&text, "x = local.l%d\nlocals {\n", count);
    for (int i = count; i > 0; i--) {
        buf_printf(&text, "l%d = ", i);
        for (const char *at = step; *at; at++) {
            if (*at == 'X')
                buf_printf(&text, "local.l%d", i - 1);
            else
                buf_add_char(&text, *at);
        }
        buf_add_char(&text, '\n');
    }
    buf_printf(&text, "l0 = %s\n}\n", first);
    check(text.data, expected);
}

static void check_repeated(enum hcl_version version, const char *start, const char *part, size_t count,
                           const char *expected)
{
    AUTO(buf_clear) struct buf text = {0};
    buf_add_text(&text, start);
    for (size_t i = 0; i < count; i++)
        buf_add_text(&text, part);
    check_with(&(struct hcl_options){version}, text.data, expected);
}

TEST(runaway_growth_meets_a_limit_that_even_try_cannot_hide)
{
    check_chain("\"a\"", "\"${X}${X}\"", 60, "this value grows past the limit of 16 MiB");
    check_chain("1", "try([X, X], 1)", 60, "this value grows past the limit of 16 MiB");
    check_chain("1", "[X]", 200, "nested past the limit of 128 levels");
    check_chain("range(1000)", "[for a in X: 1 if can([for b in X: 1 if can([for c in X: 1 if false])])]", 1,
                "passed the limit of 10 million steps");
    check("dynamic a {\n for_each = range(1000)\n content {\n dynamic b {\n for_each = range(1000)\n content "
          "{}\n}\n}\n}",
          "passed the limit of 96 MiB of memory");
    check("x = format(\"%999999999d\", 1)", "16 MiB");
    check("x = setproduct(range(1000), range(1000), range(1000))", "16 MiB");
    check_repeated(HCL_2, "", "#", HCL_FILE_MAX + 1, "larger than the limit of 1 MiB");
}

TEST(nesting_is_limited_but_length_is_not)
{
    static const struct row deep[] = {{"x = ", "["}, {"", "a {\n"}, {"a ", "b "}, {"{\"x\":", "["}};
    for (size_t i = 0; i < ARRAY_LEN(deep); i++) {
        check_repeated(HCL_2, deep[i].text, deep[i].expected, 10000, "128");
        check_repeated(HCL_1, deep[i].text, deep[i].expected, 10000, "128");
    }
    check_repeated(HCL_2, "x = ", "-", 10000, "128 levels");
    check_repeated(HCL_2, "x = ", "\"${", 10000, "128 levels");
    check_repeated(HCL_2, "x = a", "[*]", 10000, "128 levels");
    check_repeated(HCL_2, "x = 0", " + 1", 50000, "{\"x\":50000}");
    check_chain("0", "X + 1", 20000, "{\"x\":20000}");
}

static const char *look_up(const char *name, void *context)
{
    return strmap_get(context, name);
}

TEST(a_node_expands_a_string_against_flat_names)
{
    AUTO(strmap_clear) struct strmap names = {0};
    strmap_set(&names, "NOMAD_PORT_a-b", "80");
    strmap_set(&names, "attr.kernel.name", "linux");
    strmap_set(&names, "a.b", "${dotted}");
    AUTO(buf_clear) struct buf out = {0};
    struct error err;
    const char *text = "\\n\"${NOMAD_PORT_a-b + 1} ${upper(attr.kernel.name)} ${env[\"a.b\"]} $${kept} $HOME";
    assert_int_equal(hcl_expand(text, look_up, &names, &out, &err), 0);
    assert_string_equal(out.data, "\\n\"81 LINUX ${dotted} ${kept} $HOME");
    assert_int_equal(hcl_expand("${meta.rack}", look_up, &names, &out, &err), -1);
    assert_contains(err.message, "unknown variable \"meta.rack\"");
    assert_int_equal(hcl_expand("%{http_code}", look_up, &names, &out, &err), -1);
    assert_contains(err.message, "\"%%%{\"");
}

TEST(formatting_joins_no_tokens_into_a_number)
{
    const char *text = "a = [1 .5, 1 .e2, 1 . e, b.0 .c]\n";
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(buf_clear) struct buf out = {0};
    assert_int_equal(hcl_format(&(struct source){"f", text, strlen(text)}, &out, &diagnostics), 0);
    assert_string_equal(out.data, "a = [1 .5, 1 .e2, 1 .e, b.0.c]\n");
}

TEST(formatting_indents_spaces_and_aligns)
{
    const char *text = "a \"b\"{\nc=-1 # one\n\tlong=[for x in[1,2]:x*2] # two\nd={\ne=\"${ f( 1 ) "
                       "}\"\n}\ng=<<E\n  h\nE\n}\n";
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(buf_clear) struct buf out = {0};
    assert_int_equal(hcl_format(&(struct source){"f", text, strlen(text)}, &out, &diagnostics), 0);
    assert_string_equal(out.data, "a \"b\" {\n"
                                  "  c    = -1                        # one\n"
                                  "  long = [for x in [1, 2] : x * 2] # two\n"
                                  "  d = {\n"
                                  "    e = \"${f(1)}\"\n"
                                  "  }\n"
                                  "  g = <<E\n  h\nE\n"
                                  "}\n");
    assert_int_equal(hcl_format(&(struct source){"f", "a = ", 4}, &out, &diagnostics), -1);
}
