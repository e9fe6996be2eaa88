#include "fuzz/fuzz.h"

#include "base/json.h"

/* Whatever reads must also be written, and read again as the same. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(value_clear) struct value first = {0};
    AUTO(value_clear) struct value second = {0};
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    struct source source = {"input", (const char *)data, size};
    if (json_decode_source(&type_value, &source, 0, &first, &diagnostics) < 0)
        return 0;
    AUTO(buf_clear) struct buf text = {0};
    json_encode(&type_value, &first, 0, &text);
    if (json_decode(&type_value, text.data, text.len, 0, &second, NULL) < 0 || !value_equal(&first, &second))
        abort();
    return 0;
}
