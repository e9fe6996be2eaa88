#include "fuzz/fuzz.h"

#include "lang/regex.h"

#include <string.h>

/* The input's lines are a pattern, a replacement and a text. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_text) char *input = mem_dup(data, size);
    char *text = input;
    const char *pattern = strsep(&text, "\n");
    const char *replacement = strsep(&text, "\n");
    AUTO(free_regex) struct regex *regex = regex_compile(pattern, NULL);
    AUTO(buf_clear) struct buf out = {0};
    if (regex && text)
        regex_replace_all(regex, text, strlen(text), replacement, 1 << 16, &out, NULL);
    return 0;
}
