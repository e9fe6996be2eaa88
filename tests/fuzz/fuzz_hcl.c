#include "fuzz/fuzz.h"

#include "lang/hcl/hcl.h"

#include <string.h>

static void read_value(const struct source *source, enum hcl_version version, struct value *out)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    int result = hcl_read(source, &(struct hcl_options){version}, &body, &diagnostics);
    vec_each (attribute, &body.attributes)
        if (attribute->failed && result == 0)
            abort();
    *out = hcl_body_to_value(&body);
}

/* What has been formatted still parses, and stays as it is. */
static void check_formatting(const struct source *source)
{
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(buf_clear) struct buf once = {0};
    AUTO(buf_clear) struct buf twice = {0};
    if (hcl_format(source, &once, &diagnostics) < 0 || once.len > HCL_FILE_MAX)
        return;
    if (hcl_format(&(struct source){"formatted", buf_text(&once), once.len}, &twice, &diagnostics) < 0 ||
        !buf_equal(&once, &twice))
        abort();
}

static const char *look_up(const char *name, UNUSED void *context)
{
    return strlen(name) % 2 ? name : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = {"input", (const char *)data, size};
    AUTO(value_clear) struct value first = {0};
    AUTO(value_clear) struct value second = {0};
    read_value(&source, HCL_1, &first);
    read_value(&source, HCL_2, &second);
    check_formatting(&source);

    AUTO(free_text) char *text = mem_dup(data, size);
    AUTO(buf_clear) struct buf expanded = {0};
    hcl_expand(text, look_up, NULL, &expanded, NULL);
    return 0;
}
