#include "catalog/dns/server.h"

#include "base/entropy.h"
#include "base/file.h"
#include "catalog/dns/forward.h"
#include "catalog/dns/message.h"
#include "net/stream.h"

#include <errno.h>
#include <unistd.h>

#define IDLE_TIMEOUT (10 * SECOND)

enum {
    DATAGRAMS_PER_TURN = 64,
    QUERY_MAX_BYTES = 4096,
    CONNECTIONS_MAX = 1024,
    FORWARDS_MAX = 512,
    UNSENT_MAX_BYTES = 256 * 1024
};

struct dns_server {
    struct dns_responder responder;
    struct recursors recursors;
    struct cidr clients;
    int udp;
    struct fd_watch watch;
    struct listener *listener;
    struct list connections, forwards;
    size_t connection_count, forward_count;
};

/* Where a datagram came from, and which of our addresses it came to: the reply must come from that one. */
struct sender {
    struct sockaddr_storage address;
    socklen_t address_len;
    size_t control_len;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

struct connection {
    struct link link;
    struct dns_server *server;
    struct stream *stream;
    struct timer idle;
    struct forwarded *forwarded; /* Later queries wait for it. */
    bool input_ended;
};

struct forwarded {
    struct link link;
    struct dns_server *server;
    struct dns_forward *forward;
    struct buf reply;              /* Our own, which is sent as it is if no recursor answers. */
    struct buf query;              /* The client's, when the recursor is asked another. */
    struct connection *connection; /* NULL for a datagram. */
    struct sender sender;
};

static bool admits(const struct dns_server *server, const struct ip *peer)
{
    return server->clients.ip.family == AF_UNSPEC || cidr_contains(&server->clients, peer);
}

/* A datagram that cannot be sent is as good as lost, and the client asks again. */
static void send_datagram(const struct dns_server *server, struct sender *to, const struct buf *reply)
{
    struct msghdr message = {
        .msg_name = &to->address,
        .msg_namelen = to->address_len,
        .msg_iov = &(struct iovec){reply->data, reply->len},
        .msg_iovlen = 1,
        .msg_control = to->control,
        .msg_controllen = to->control_len,
    };
    (void)sendmsg(server->udp, &message, 0);
}

static void forwarded_free(struct forwarded *forwarded)
{
    if (forwarded->forward)
        dns_forward_cancel(forwarded->forward);
    if (forwarded->connection)
        forwarded->connection->forwarded = NULL;
    link_remove(&forwarded->link);
    forwarded->server->forward_count--;
    buf_clear(&forwarded->reply);
    buf_clear(&forwarded->query);
    free(forwarded);
}

static void serve_connection(struct stream *stream, void *context);

static void on_forwarded(void *context, const struct buf *reply)
{
    struct forwarded *forwarded = context;
    struct connection *connection = forwarded->connection;
    if (reply && forwarded->query.len > 0)
        dns_add_target(&forwarded->query, connection != NULL, TAKE(reply), &forwarded->reply);
    reply = reply ? reply : &forwarded->reply;
    if (connection)
        dns_stream_write(connection->stream, reply);
    else
        send_datagram(forwarded->server, &forwarded->sender, reply);
    forwarded->forward = NULL;
    forwarded_free(forwarded);
    if (connection)
        serve_connection(connection->stream, connection);
}

/* It came either over `connection` or from `sender`. */
static void serve_query(struct dns_server *server, const void *query, size_t len,
                        struct connection *connection, struct sender *sender)
{
    AUTO(buf_clear) struct buf reply = {0};
    enum dns_action action = dns_respond(&server->responder, query, len, connection != NULL, &reply);
    if ((action == DNS_FORWARD || action == DNS_FOLLOW) && server->forward_count < FORWARDS_MAX) {
        struct forwarded *forwarded = NEW(struct forwarded);
        *forwarded = (struct forwarded){.server = server, .reply = reply, .connection = connection};
        reply = (struct buf){0};
        if (connection)
            connection->forwarded = forwarded;
        else
            forwarded->sender = *sender;
        AUTO(buf_clear) struct buf onward = {0};
        buf_add(action == DNS_FOLLOW ? &forwarded->query : &onward, query, len);
        if (action == DNS_FOLLOW)
            dns_ask_for_target(&forwarded->reply, &onward);
        forwarded->forward = dns_forward_start(&server->recursors, onward.data, onward.len,
                                               connection != NULL, on_forwarded, forwarded);
        list_append(&server->forwards, &forwarded->link);
        server->forward_count++;
    } else if (action != DNS_IGNORE && connection) {
        dns_stream_write(connection->stream, &reply);
    } else if (action != DNS_IGNORE) {
        send_datagram(server, sender, &reply);
    }
}

static void on_datagrams(struct fd_watch *watch, UNUSED unsigned events)
{
    struct dns_server *server = CONTAINER_OF(watch, struct dns_server, watch);
    for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
        char query[QUERY_MAX_BYTES];
        struct sender sender = {0};
        struct msghdr message = {
            .msg_name = &sender.address,
            .msg_namelen = sizeof sender.address,
            .msg_iov = &(struct iovec){query, sizeof query},
            .msg_iovlen = 1,
            .msg_control = sender.control,
            .msg_controllen = sizeof sender.control,
        };
        ssize_t len = recvmsg(server->udp, &message, 0);
        if (len < 0)
            return;
        sender.address_len = message.msg_namelen;
        sender.control_len = message.msg_controllen;
        struct ip peer;
        if (ip_from_sockaddr((struct sockaddr *)&sender.address, &peer, NULL) && admits(server, &peer))
            serve_query(server, query, (size_t)len, NULL, &sender);
    }
}

static void connection_close(struct connection *connection, void (*end_stream)(struct stream *))
{
    if (connection->forwarded)
        forwarded_free(connection->forwarded);
    end_stream(connection->stream);
    timer_stop(&connection->idle);
    link_remove(&connection->link);
    connection->server->connection_count--;
    free(connection);
}

static void on_idle(struct timer *timer)
{
    connection_close(CONTAINER_OF(timer, struct connection, idle), stream_free);
}

static void serve_connection(struct stream *stream, void *context)
{
    struct connection *connection = context;
    while (!connection->forwarded && stream_unsent(stream) < UNSENT_MAX_BYTES) {
        AUTO(buf_clear) struct buf query = {0};
        if (!dns_stream_read(stream, &query)) {
            if (connection->input_ended)
                connection_close(connection, stream_close);
            return;
        }
        timer_set_after(&connection->idle, IDLE_TIMEOUT, on_idle);
        serve_query(connection->server, query.data, query.len, connection, NULL);
    }
}

static void on_closed(struct stream *stream, const struct net_failure *failure, void *context)
{
    struct connection *connection = context;
    connection->input_ended = true;
    if (failure)
        connection_close(connection, stream_free);
    else
        serve_connection(stream, connection);
}

static void on_accepted(int fd, const struct ip *peer, void *context)
{
    static const struct stream_handler handler = {
        .readable = serve_connection, .drained = serve_connection, .closed = on_closed};
    struct dns_server *server = context;
    if (!admits(server, peer)) {
        close(fd);
        return;
    }
    /* A resolver asks at once, so it is the oldest connection that can best be spared. */
    if (server->connection_count > 0 &&
        server->connection_count >= MIN(CONNECTIONS_MAX, descriptor_limit() / 16))
        connection_close(list_head(&server->connections, struct connection, link), stream_free);
    struct connection *connection = NEW(struct connection);
    *connection =
        (struct connection){.server = server, .stream = stream_adopt(fd, NULL, &handler, connection)};
    stream_limit_input(connection->stream, DNS_MESSAGE_MAX_BYTES + 2);
    timer_set_after(&connection->idle, IDLE_TIMEOUT, on_idle);
    list_append(&server->connections, &connection->link);
    server->connection_count++;
}

static int open_udp(struct dns_server *server, const struct listen_address *where, struct error *err)
{
    bool is_v4 = where->ip.family == AF_INET;
    struct sockaddr_storage address;
    socklen_t len = ip_to_sockaddr(&where->ip, where->port, &address);
    const int on = 1;
    server->udp = socket(where->ip.family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->udp >= 0 && ip_is_any(&where->ip))
        setsockopt(server->udp, is_v4 ? IPPROTO_IP : IPPROTO_IPV6, is_v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, &on,
                   sizeof on);
    if (server->udp >= 0 && where->may_be_absent)
        setsockopt(server->udp, IPPROTO_IP, IP_FREEBIND, &on, sizeof on);
    if (server->udp >= 0 && bind(server->udp, (struct sockaddr *)&address, len) == 0) {
        fd_watch_start(&server->watch, server->udp, FD_READABLE, on_datagrams);
        return 0;
    }
    if (errno == EADDRINUSE)
        return error_of_kind(err, ERROR_CONFLICT, "listen on UDP port %u: another program is using this port",
                             where->port);
    return error_errno(err, "listen on UDP port %u", where->port);
}

struct dns_server *dns_server_open(const struct dns_server_options *options, struct error *err)
{
    struct dns_server *server = NEW(struct dns_server);
    *server = (struct dns_server){
        .responder = {.catalog = options->catalog,
                      .has_recursors = options->recursors->len > 0,
                      .random = entropy_seed()},
        .clients = options->clients,
        .udp = -1,
    };
    strlist_split(&server->responder.domain, options->catalog->domain, '.');
    if (recursors_parse(options->recursors, &server->recursors, err) == 0)
        server->listener = listener_open(&options->address, on_accepted, server, err);
    if (server->listener && open_udp(server, &options->address, err) == 0)
        return server;
    dns_server_close(server);
    return NULL;
}

void dns_server_close(struct dns_server *server)
{
    if (!server)
        return;
    list_each (connection, &server->connections, struct connection, link)
        connection_close(connection, stream_free);
    list_each (forwarded, &server->forwards, struct forwarded, link)
        forwarded_free(forwarded);
    listener_close(server->listener);
    fd_watch_stop(&server->watch);
    close_fd(&server->udp);
    vec_clear(&server->recursors);
    strlist_clear(&server->responder.domain);
    free(server);
}
