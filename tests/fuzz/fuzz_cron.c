#include "fuzz/fuzz.h"

#include "lang/cron.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_text) char *text = mem_dup(data, size);
    struct cron cron;
    nanos after = 4000000000 * SECOND;
    if (cron_parse(text, &cron, NULL) == 0 && cron_next(&cron, &(struct zone){0}, after) <= after)
        abort();
    return 0;
}
