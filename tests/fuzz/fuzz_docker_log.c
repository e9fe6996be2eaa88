/* The engine's log stream, with and without frames, gives the same output however it is cut up. */
#include "fuzz/fuzz.h"
#include "node/drivers/docker/log_cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    AUTO(log_cursor_clear) struct log_cursor whole = {.terminal = data[0] & 1};
    AUTO(log_cursor_clear) struct log_cursor pieces = {.terminal = whole.terminal};
    size_t step = 1 + (size_t)(data[0] >> 1);
    log_cursor_take(&whole, (const char *)data + 1, size - 1);
    for (size_t at = 1; at < size; at += step)
        log_cursor_take(&pieces, (const char *)data + at, MIN(step, size - at));
    log_cursor_flush(&whole);
    log_cursor_flush(&pieces);
    if (!buf_equal(&whole.output[0], &pieces.output[0]) || !buf_equal(&whole.output[1], &pieces.output[1]))
        abort();
    return 0;
}
