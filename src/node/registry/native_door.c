#include "node/registry/native_door.h"

#include "model/job_connect.h"
#include "net/http_forward.h"
#include "net/router.h"
#include "node/registry/consul_client.h"
#include "node/registry/task_socket.h"

#define LONGEST_QUERY (11 * MINUTE)

struct native_door {
    void (*troubled)(void *context, const char *message);
    void *context;
    struct consul_config config;
    struct http_client *client; /* Made for the first request. */
    struct http_server *server;
    struct task_socket *socket;
};

static void pass_on(struct http_request *request, void *context)
{
    struct native_door *door = context;
    struct error err;
    if (!door->client && !(door->client = consul_client_new(&door->config, &err)))
        http_reply_error(request, &err);
    else
        http_forward(request, &(struct http_forwarding){door->client, LONGEST_QUERY});
}

static void on_task(int fd, UNUSED const struct ip *peer, void *context)
{
    http_server_adopt(((struct native_door *)context)->server, stream_adopt(fd, NULL, NULL, NULL));
}

static void on_failed(void *context, const struct error *err)
{
    struct native_door *door = context;
    AUTO(free_text) char *message = text_format("Connect native tasks cannot reach Consul: %s", err->message);
    door->troubled(door->context, message);
}

struct native_door *native_door_open(const char *directory, const struct consul_config *config,
                                     void (*troubled)(void *context, const char *message), void *context)
{
    static const struct route routes[] = {{METHOD_ANY, "/v1/*path", 0, pass_on}, {0}};
    struct native_door *door = NEW(struct native_door);
    *door = (struct native_door){troubled, context};
    type_copy(&type_consul_config, &door->config, config);
    text_set(&door->config.token, NULL);
    text_set(&door->config.auth, NULL);
    if (!config->share_ssl) {
        text_set(&door->config.cert_file, NULL);
        text_set(&door->config.key_file, NULL);
    }
    door->server = http_server_new(&(struct http_server_options){0});
    http_server_mount(door->server, &(struct mount){routes, door});
    door->socket = task_socket_open(&(struct task_socket_options){directory, CONNECT_NATIVE_SOCKET,
                                                                  .is_shared = true, .accepted = on_task,
                                                                  .failed = on_failed, .context = door});
    return door;
}

void native_door_close(struct native_door *door)
{
    if (!door)
        return;
    task_socket_close(door->socket);
    http_server_close(door->server);
    http_client_free(door->client);
    type_clear(&type_consul_config, &door->config);
    free(door);
}
