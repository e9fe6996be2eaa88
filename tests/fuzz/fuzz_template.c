/* The input is a template. What follows its first NUL, if any, is the answer to all that it looks up. */
#include "fuzz/fuzz.h"

#include "lang/template/env_file.h"
#include "lang/template/template.h"
#include "model/artifact_source.h"

#include <string.h>

static struct template_answer look_up(void *context, UNUSED const struct template_query *query)
{
    return *(const struct template_answer *)context;
}

static const char *read_env(UNUSED void *context, const char *name)
{
    return name;
}

static void list_interfaces(struct interface_addresses *out)
{
    cidr_parse("10.0.0.5/24", &vec_add(out)->address);
    cidr_parse("fd00::1/64", &vec_add(out)->address);
}

static void fill_random(void *out, size_t len)
{
    memset(out, 7, len);
}

static void read_in_other_notations(const char *text, size_t size)
{
    AUTO(strmap_clear) struct strmap variables = {0};
    env_file_parse(text, size, &variables, NULL);
    AUTO(free_text) char *copy = mem_dup(text, size);
    AUTO(artifact_source_clear) struct artifact_source source = {0};
    artifact_source_parse(&(struct task_artifact){.source = copy}, &source, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    size_t len = strnlen(text, size);
    read_in_other_notations(text, size);
    struct template_answer answer = {ANSWER_ABSENT};
    if (len < size)
        answer = (struct template_answer){ANSWER_FOUND, text + len + 1, size - len - 1};
    struct template_host host = {&answer, read_env, look_up, list_interfaces, fill_random, HOUR};

    struct error err = {0};
    AUTO(template_result_clear) struct template_result result = {0};
    AUTO(free_template) struct template *template = template_parse(text, len, NULL, &err);
    bool failed = !template || template_render(template, NULL, &host, &result, &err) < 0;
    if (failed && (err.kind != ERROR_INVALID || result.text.len > 0))
        abort();
    return 0;
}
