/* The engine against Go's own text/template, on templates that template_oracle.go generates. */
#include "unit/unit.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/utf8.h"
#include "lang/template/template.h"
#include "net/loop.h"
#include "net/subprocess.h"

#include <stdio.h>
#include <string.h>

#define CASES "20000"

static void on_oracle_done(struct subprocess_result *result, void *context)
{
    struct error err;
    if (subprocess_check(result, &err) < 0 ||
        json_decode(&type_value, result->output.data, result->output.len, 0, context, &err) < 0)
        fprintf(stderr, "the oracle: %s\n", err.message);
    loop_stop();
}

static struct value ask_go(const char *seed)
{
    const char *argv[] = {"go", "run", "tests/unit/lang/template_oracle.go", seed, CASES, NULL};
    struct value answer = {0};
    loop_init();
    bool has_go = subprocess_start(&(struct subprocess_options){argv, .max_output = 64 << 20}, on_oracle_done,
                                   &answer, NULL);
    if (has_go)
        loop_run();
    loop_finish();
    if (!has_go)
        unit_skip("Go is not installed");
    return answer;
}

static bool agrees(const struct value *expected, const struct value *data)
{
    const char *source = value_get_string(expected, "Source");
    const char *encoded = text_or_empty(value_get_string(expected, "Output"));
    AUTO(buf_clear) struct buf output = {0};
    assert_true(base64_decode(encoded, strlen(encoded), &output));

    struct error err = {0};
    struct template_host host = {.error_on_missing_key = value_get(expected, "Strict")->boolean};
    AUTO(template_result_clear) struct template_result result = {0};
    /* In the other dialect, a damaged "index" can spell a function that Go lacks: "in". */
    struct template_syntax syntax = {TEMPLATE_FOR_ADDRESSES};
    AUTO(free_template) struct template *template = template_parse(source, strlen(source), &syntax, &err);
    const char *verdict = !template                                                   ? "unparsable"
                          : template_render(template, data, &host, &result, &err) < 0 ? "failed"
                                                                                      : "rendered";
    if (text_equal(verdict, value_get_string(expected, "Verdict")) && buf_equal(&output, &result.text))
        return true;
    fprintf(stderr, "%s\n  Go:     %s %s\n  muster: %s %s%s\n", source, value_get_string(expected, "Verdict"),
            buf_text(&output), verdict, buf_text(&result.text), err.message);
    return false;
}

TEST(generated_templates_render_or_fail_as_in_go)
{
    AUTO(value_clear) struct value answer = ask_go(text_or(getenv("SEED"), "1"));
    const struct value *cases = value_get(&answer, "Cases");
    assert_non_null(cases);
    size_t rendered = 0;
    size_t differences = 0;
    for (size_t i = 0; i < cases->list.len && differences < 20; i++) {
        rendered += text_equal(value_get_string(&cases->list.items[i], "Verdict"), "rendered");
        differences += !agrees(&cases->list.items[i], value_get(&answer, "Data"));
    }
    assert_int_equal(differences, 0);
    assert_true(rendered > cases->list.len / 2);
}
