#include "proxy/path_filter.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

struct path_filter {
    const struct mesh_settings *settings;
    uint16_t port;
    nghttp2_hd_inflater *inflater;
    struct buf frame; /* The preface, or the frame that is coming in. Only headers' payloads are kept. */
    size_t to_skip;
    bool has_preface;
    bool has_path; /* In the block of headers under way. */
};

enum {
    FRAME_HEAD_BYTES = 9,
    PRIORITY_BYTES = 5,
    HEADERS_MAX_BYTES = 16384
};

const struct registration_path *path_find(const struct mesh_settings *settings, uint16_t port,
                                          const char *target, size_t len)
{
    const char *query = memchr(target, '?', len);
    if (query)
        len = (size_t)(query - target);
    vec_each (path, &settings->paths) {
        const char *exposed = text_or_empty(path->path);
        if (path->listener_port == port && strcspn(exposed, "?") == len && memcmp(exposed, target, len) == 0)
            return path;
    }
    return NULL;
}

struct path_filter *path_filter_new(const struct mesh_settings *settings, uint16_t port)
{
    struct path_filter *filter = NEW(struct path_filter);
    *filter = (struct path_filter){settings, port};
    if (nghttp2_hd_inflate_new(&filter->inflater) != 0)
        abort(); /* Out of memory. */
    return filter;
}

void path_filter_free(struct path_filter *filter)
{
    if (!filter)
        return;
    nghttp2_hd_inflate_del(filter->inflater);
    buf_clear(&filter->frame);
    free(filter);
}

/* A block without a path is refused too, although that rules trailers out: CONNECT has none. */
static bool admit_headers(struct path_filter *filter, const uint8_t *block, size_t len, bool is_last)
{
    for (;;) {
        nghttp2_nv header;
        int flags = 0;
        ssize_t used = nghttp2_hd_inflate_hd2(filter->inflater, &header, &flags, block, len, is_last);
        if (used < 0)
            return false;
        block += used;
        len -= (size_t)used;
        if ((flags & NGHTTP2_HD_INFLATE_EMIT) && header.namelen == 5 &&
            memcmp(header.name, ":path", 5) == 0) {
            if (!path_find(filter->settings, filter->port, (const char *)header.value, header.valuelen))
                return false;
            filter->has_path = true;
        }
        if (flags & NGHTTP2_HD_INFLATE_FINAL) {
            nghttp2_hd_inflate_end_headers(filter->inflater);
            bool had_path = filter->has_path;
            filter->has_path = false;
            return had_path;
        }
        if (!(flags & NGHTTP2_HD_INFLATE_EMIT) && len == 0)
            return true;
    }
}

static bool admit_frame(struct path_filter *filter, const uint8_t *frame, size_t payload_len)
{
    uint8_t flags = frame[4];
    const uint8_t *payload = frame + FRAME_HEAD_BYTES;
    size_t before = 0, padding = 0;
    if (frame[3] == NGHTTP2_HEADERS && (flags & NGHTTP2_FLAG_PADDED)) {
        padding = payload_len ? payload[0] : 0;
        before++;
    }
    if (frame[3] == NGHTTP2_HEADERS && (flags & NGHTTP2_FLAG_PRIORITY))
        before += PRIORITY_BYTES;
    return before + padding <= payload_len &&
           admit_headers(filter, payload + before, payload_len - before - padding,
                         flags & NGHTTP2_FLAG_END_HEADERS);
}

static size_t payload_length(const struct buf *frame)
{
    const uint8_t *head = (const uint8_t *)frame->data;
    return (size_t)head[0] << 16 | (size_t)head[1] << 8 | head[2];
}

static bool carries_headers(const struct buf *frame)
{
    return frame->data[3] == NGHTTP2_HEADERS || frame->data[3] == NGHTTP2_CONTINUATION;
}

/* How long `frame` must be before anything can be said of it. */
static size_t bytes_needed(const struct path_filter *filter)
{
    if (!filter->has_preface)
        return NGHTTP2_CLIENT_MAGIC_LEN;
    bool has_head = filter->frame.len >= FRAME_HEAD_BYTES;
    return FRAME_HEAD_BYTES +
           (has_head && carries_headers(&filter->frame) ? payload_length(&filter->frame) : 0);
}

static bool admit_what_came(struct path_filter *filter)
{
    struct buf *frame = &filter->frame;
    /* The preface is compared as it comes, so that no short HTTP/1 request slips through. */
    if (!filter->has_preface && memcmp(frame->data, NGHTTP2_CLIENT_MAGIC, frame->len) != 0)
        return false;
    if (frame->len < bytes_needed(filter))
        return bytes_needed(filter) <= FRAME_HEAD_BYTES + HEADERS_MAX_BYTES;

    if (!filter->has_preface)
        filter->has_preface = true;
    else if (!carries_headers(frame))
        filter->to_skip = payload_length(frame);
    else if (!admit_frame(filter, (const uint8_t *)frame->data, payload_length(frame)))
        return false;
    buf_truncate(frame, 0);
    return true;
}

bool path_filter_admits(struct path_filter *filter, const char *data, size_t len)
{
    while (len > 0) {
        size_t taken = MIN(len, filter->to_skip ? filter->to_skip : bytes_needed(filter) - filter->frame.len);
        if (filter->to_skip) {
            filter->to_skip -= taken;
        } else {
            buf_add(&filter->frame, data, taken);
            if (!admit_what_came(filter))
                return false;
        }
        data += taken;
        len -= taken;
    }
    return true;
}
