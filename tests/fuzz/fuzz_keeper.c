/* A stream of the keeper's frames: each lies within the input, and each message survives being sent on. */
#include "fuzz/fuzz.h"
#include "model/keeper_protocol.h"

static void check_message(const struct keeper_frame *frame)
{
    AUTO(clear_keeper_message) struct keeper_message message = {0};
    if (keeper_read_message(frame, &message, NULL) < 0)
        return;
    AUTO(buf_clear) struct buf sent = {0};
    keeper_add_message(&sent, frame->kind, &message);
    struct keeper_frame again;
    AUTO(clear_keeper_message) struct keeper_message received = {0};
    if (keeper_next_frame(sent.data, sent.len - 1, &again) != 0 ||
        keeper_next_frame(sent.data, sent.len, &again) != (int)sent.len || again.kind != frame->kind ||
        keeper_read_message(&again, &received, NULL) < 0 ||
        !type_equal(&type_keeper_message, &message, &received))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *at = (const char *)data, *end = at + size;
    struct keeper_frame frame;
    for (int taken; (taken = keeper_next_frame(at, (size_t)(end - at), &frame)) > 0; at += taken) {
        if (taken > end - at || frame.data + frame.len != at + taken)
            abort();
        check_message(&frame);
    }
    return 0;
}
