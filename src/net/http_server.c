#include "net/http_connection.h"

#define DEFAULT_HEADER_TIMEOUT (10 * SECOND)
#define DEFAULT_IDLE_TIMEOUT (5 * MINUTE)

static void on_accepted(int fd, const struct ip *peer, void *context)
{
    struct http_server *server = context;
    connection_open(server, stream_adopt(fd, server->options.tls, NULL, NULL), peer);
}

void http_server_adopt(struct http_server *server, struct stream *stream)
{
    struct sockaddr_storage address = {0};
    struct ip peer = {0};
    if (getpeername(stream_fd(stream), (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0)
        ip_from_sockaddr((struct sockaddr *)&address, &peer, NULL);
    connection_open(server, stream, &peer);
}

struct http_server *http_server_new(const struct http_server_options *options)
{
    struct http_server *server = NEW(struct http_server);
    if (options->allowed_hosts)
        strlist_add_all(&server->allowed_hosts, options->allowed_hosts);
    http_pairs_add_all(&server->reply_headers, options->reply_headers);

    struct http_server_options *own = &server->options;
    *own = *options;
    own->address.unix_path = NULL;
    own->tls = tls_ref(options->tls);
    own->allowed_hosts = &server->allowed_hosts;
    own->reply_headers = &server->reply_headers;
    own->max_body_bytes = options->max_body_bytes ? options->max_body_bytes : HTTP_MAX_BODY_BYTES;
    own->header_timeout = options->header_timeout ? options->header_timeout : DEFAULT_HEADER_TIMEOUT;
    own->idle_timeout = options->idle_timeout ? options->idle_timeout : DEFAULT_IDLE_TIMEOUT;
    return server;
}

struct http_server *http_server_open(const struct http_server_options *options, struct error *err)
{
    struct http_server *server = http_server_new(options);
    server->listener = listener_open(&options->address, on_accepted, server, err);
    if (!server->listener)
        http_server_close(TAKE(server));
    return server;
}

uint16_t http_server_port(const struct http_server *server)
{
    return server->listener ? listener_port(server->listener) : 0;
}

void http_server_close(struct http_server *server)
{
    if (!server)
        return;
    listener_close(server->listener);
    for (struct http_connection *each;
         (each = list_head(&server->connections, struct http_connection, link));)
        connection_free(each);
    dict_clear(&server->visitors);
    tls_unref(server->options.tls);
    strlist_clear(&server->allowed_hosts);
    http_pairs_clear(&server->reply_headers);
    vec_clear(&server->mounts);
    free(server);
}
