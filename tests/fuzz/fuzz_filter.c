#include "fuzz/fuzz.h"

#include "base/json.h"
#include "lang/filter/filter.h"
#include "model/node.h"

static const char sample[] = "{\"Name\":\"aaa\",\"Status\":\"ready\",\"Meta\":{\"k\":\"v\",\"a/b\":\"\"},"
                             "\"Events\":[{\"Message\":\"aa\"},{}],\"Drivers\":{\"exec\":{\"Healthy\":true}},"
                             "\"NodeResources\":{\"MinDynamicPort\":5},\"Odd\":[1.5,null,[\"x\"]]}";

/* Whatever compiles must give the opposite of its negation. */
static void try_on(const char *text, const struct type *type)
{
    AUTO(free_text) char *negation = text_format("not (%s)", text);
    AUTO(free_filter) struct filter *filter = filter_compile(text, type, NULL);
    AUTO(free_filter) struct filter *opposite = filter ? filter_compile(negation, type, NULL) : NULL;
    if (!opposite)
        return;
    void *value = mem_alloc(1, type->size);
    if (json_decode(type, sample, sizeof sample - 1, 0, value, NULL) < 0 ||
        filter_matches(filter, value) == filter_matches(opposite, value))
        abort();
    type_free(type, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_text) char *text = mem_dup(data, size);
    try_on(text, &type_node);
    try_on(text, &type_value);
    return 0;
}
