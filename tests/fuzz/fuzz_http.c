/* The parsers that read a peer's bytes. A message must read the same whole and byte by byte. */
#include "fuzz/fuzz.h"

#include "net/http_reader.h"
#include "net/url.h"
#include "node/probes/grpc_health.h"

/* Adds nothing unless the message is whole. */
static void describe(enum http_reader_kind kind, const char *data, size_t size, size_t step, struct buf *out)
{
    struct http_reader *reader = http_reader_new(kind, 1000);
    enum http_progress progress = HTTP_NEEDS_MORE;
    size_t at = 0;
    for (size_t used; at < size && progress != HTTP_GOT_END && progress != HTTP_GOT_ERROR; at += used)
        progress = http_reader_feed(reader, data + at, MIN(step, size - at), &used, NULL);
    if (progress == HTTP_GOT_END || (progress != HTTP_GOT_ERROR && http_reader_close(reader, NULL) == 0)) {
        buf_printf(out, "%zu %d %zu ", at, reader->status, reader->headers.len);
        buf_add(out, reader->body.data, reader->body.len);
    }
    http_reader_free(reader);
}

static void follow(const char *location)
{
    AUTO(url_clear) struct url base = {0}, next = {0};
    if (url_parse(location, &base, NULL) < 0)
        url_parse("http://host.test/a/b?c", &base, NULL);
    url_follow(&base, location, &next, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum http_reader_kind kind = HTTP_READ_REQUEST; kind <= HTTP_READ_REPLY_TO_HEAD; kind++) {
        AUTO(buf_clear) struct buf whole = {0}, in_pieces = {0};
        describe(kind, (const char *)data, size, size, &whole);
        describe(kind, (const char *)data, size, 1, &in_pieces);
        if (whole.len && in_pieces.len && !buf_equal(&whole, &in_pieces))
            abort();
    }
    AUTO(free_text) char *text = mem_dup(data, size);
    follow(text);
    grpc_health_read_reply(data, size, &(uint64_t){0});
    return 0;
}
