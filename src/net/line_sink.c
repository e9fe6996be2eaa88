#include "net/line_sink.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/lookup.h"
#include "net/socket.h"
#include "net/stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LOOKUP_GAP MINUTE
#define CONNECT_TIMEOUT (5 * SECOND)

enum {
    DATAGRAM_BYTES = 1400, /* Within Ethernet's MTU. */
    UNSENT_MAX_BYTES = 4 << 20
};

struct line_sink {
    const char *name;
    char *host, *path; /* One of the two. */
    uint16_t port;
    bool is_stream;
    nanos complained_at;

    struct stream *stream;
    bool is_connected;

    int fd;
    struct sockaddr_storage peer;
    socklen_t peer_len;
    struct lookup lookup;
    nanos next_lookup;
};

static void complain(struct line_sink *sink, const char *problem)
{
    nanos now = clock_monotonic();
    if (sink->complained_at && now - sink->complained_at < 10 * MINUTE)
        return;
    sink->complained_at = now;
    log_warn("metrics", "%s: metrics are being dropped: %s", sink->name, problem);
}

/* ---- TCP ---- */

static void on_connected(UNUSED struct stream *stream, void *context)
{
    ((struct line_sink *)context)->is_connected = true;
}

static void on_readable(struct stream *stream, UNUSED void *context)
{
    size_t len;
    stream_input(stream, &len);
    stream_consume(stream, len);
}

static void on_closed(UNUSED struct stream *stream, const struct net_failure *failure, void *context)
{
    struct line_sink *sink = context;
    complain(sink, failure ? failure->error.message : "it closed the connection");
    stream_free(TAKE(sink->stream));
    sink->is_connected = false;
}

static const struct stream_handler handler = {
    .connected = on_connected, .readable = on_readable, .closed = on_closed};

/* ---- Datagrams ---- */

static void aim(struct line_sink *sink, const struct sockaddr_storage *peer, socklen_t len)
{
    if (sink->fd >= 0)
        close(sink->fd);
    sink->peer = *peer;
    sink->peer_len = len;
    sink->fd = socket(peer->ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sink->fd < 0)
        complain(sink, strerror(errno));
}

static void aim_at_ip(struct line_sink *sink, const struct ip *ip)
{
    struct sockaddr_storage peer;
    socklen_t len = ip_to_sockaddr(ip, sink->port, &peer);
    aim(sink, &peer, len);
}

static void on_looked_up(struct lookup *lookup, const struct ip_list *addresses, const char *problem)
{
    struct line_sink *sink = CONTAINER_OF(lookup, struct line_sink, lookup);
    sink->next_lookup = problem ? 0 : clock_monotonic() + LOOKUP_GAP;
    if (problem) {
        if (sink->fd < 0)
            complain(sink, problem);
        return;
    }
    /* Nothing tells a sender which address is listened on. For "localhost" it is usually the IPv4 one. */
    const struct ip *chosen = addresses->items;
    vec_each (ip, addresses)
        if (ip->family == AF_INET && chosen->family != AF_INET)
            chosen = ip;
    aim_at_ip(sink, chosen);
}

static void prepare_datagrams(struct line_sink *sink)
{
    struct ip ip;
    if (sink->path) {
        struct sockaddr_storage peer;
        socklen_t len = unix_to_sockaddr(sink->path, &peer);
        if (sink->fd < 0)
            aim(sink, &peer, len);
    } else if (ip_parse(sink->host, &ip)) {
        if (sink->fd < 0)
            aim_at_ip(sink, &ip);
    } else if (clock_monotonic() >= sink->next_lookup) {
        sink->next_lookup = NANOS_NEVER;
        lookup_start(&sink->lookup, sink->host, on_looked_up);
    }
}

static void send_datagrams(struct line_sink *sink, const char *lines, size_t len)
{
    while (len > 0) {
        const char *end = memrchr(lines, '\n', MIN(len, (size_t)DATAGRAM_BYTES));
        if (!end)
            end = memchr(lines, '\n', len);
        size_t size = (size_t)(end - lines) + 1;
        if (sendto(sink->fd, lines, size, 0, (const struct sockaddr *)&sink->peer, sink->peer_len) < 0)
            complain(sink, strerror(errno));
        lines += size;
        len -= size;
    }
}

/* ---- Both ---- */

static bool parse_address(const char *address, struct line_sink *sink)
{
    const char *path = text_after(address, "unix://");
    if (path) {
        struct sockaddr_storage peer;
        sink->path = text_dup(path);
        return !sink->is_stream && *path && unix_to_sockaddr(path, &peer) > 0;
    }
    /* As in Go, ":8125" is this machine. */
    AUTO(free_text) char *whole = text_format("%s%s", address[0] == ':' ? "127.0.0.1" : "", address);
    return !strchr(whole, '/') && host_port_split(whole, &sink->host, &sink->port) && sink->port != 0;
}

bool line_sink_address_is_valid(const char *address, bool is_stream)
{
    struct line_sink sink = {.is_stream = is_stream};
    bool is_valid = parse_address(address, &sink);
    free(sink.host);
    free(sink.path);
    return is_valid;
}

struct line_sink *line_sink_open(const char *name, const char *address, bool is_stream)
{
    struct line_sink *sink = NEW(struct line_sink);
    *sink = (struct line_sink){.name = name, .is_stream = is_stream, .fd = -1};
    parse_address(address, sink);
    line_sink_prepare(sink);
    return sink;
}

void line_sink_close(struct line_sink *sink)
{
    stream_free(sink->stream);
    lookup_cancel(&sink->lookup);
    if (sink->fd >= 0)
        close(sink->fd);
    free(sink->host);
    free(sink->path);
    free(sink);
}

void line_sink_prepare(struct line_sink *sink)
{
    if (!sink->is_stream)
        prepare_datagrams(sink);
    else if (!sink->stream)
        sink->stream = stream_connect(
            &(struct stream_target){.host = sink->host, .port = sink->port, .timeout = CONNECT_TIMEOUT},
            &handler, sink);
}

bool line_sink_is_ready(const struct line_sink *sink)
{
    return sink->is_connected || sink->fd >= 0;
}

void line_sink_send(struct line_sink *sink, const char *lines, size_t len)
{
    if (!line_sink_is_ready(sink) || len == 0)
        return;
    if (!sink->is_stream)
        send_datagrams(sink, lines, len);
    else if (stream_unsent(sink->stream) < UNSENT_MAX_BYTES)
        stream_write(sink->stream, lines, len);
    else
        complain(sink, "it reads too slowly");
}
