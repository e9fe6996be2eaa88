#include "unit/net/rig.h"

#include "base/file.h"
#include "base/log.h"
#include "net/socket.h"

#include <sys/resource.h>
#include <unistd.h>

static void send_much_and_close(struct raw_server *server, struct tls *client_tls)
{
    AUTO(buf_clear) struct buf much = {0};
    for (int i = 0; i < 600000; i++)
        buf_add_int(&much, i);
    AUTO(raw_clear) struct raw client;
    raw_connect(&client, server->port, client_tls);
    raw_send(&client, "hello");
    stream_end_output(client.stream);

    struct raw *peer = raw_server_expect(server, server->accepted, "hello");
    turn_until(peer->closed);
    assert_string_equal(peer->failure.error.message, "");
    stream_pause(client.stream);
    stream_write(peer->stream, much.data, much.len);
    stream_close(TAKE(peer->stream));
    rig_settle();
    assert_int_equal(client.got.len, 0);

    stream_resume(client.stream);
    turn_until(client.closed);
    assert_string_equal(client.failure.error.message, "");
    assert_true(buf_equal(&client.got, &much));
}

TEST(a_half_closed_stream_delivers_everything_before_its_end)
{
    AUTO(raw_server_close) struct raw_server server;
    raw_server_open(&server);
    send_much_and_close(&server, NULL);

    AUTO(identity_clear) struct identity identity;
    identity_make(&identity, "server.test");
    server.tls = rig_tls(true, &identity, NULL);
    AUTO(unref_tls) struct tls *tls = rig_tls(false, NULL, &identity);
    send_much_and_close(&server, tls);
}

static struct net_failure failure_of(const struct stream_target *target)
{
    AUTO(raw_clear) struct raw client;
    raw_adopt(&client, stream_connect(target, NULL, NULL));
    turn_until(client.closed);
    return client.failure;
}

TEST(a_failure_names_its_layer)
{
    AUTO(raw_server_close) struct raw_server server;
    raw_server_open(&server);
    /* No resolver is asked about an empty name. */
    struct net_failure failure = failure_of(&(struct stream_target){.host = "", .port = server.port});
    assert_int_equal(failure.layer, NET_LOOKUP);

    struct stream_target silent = {.host = "127.0.0.1",
                                   .port = server.port,
                                   .tls = tls_client_shared(true, false, NULL),
                                   .timeout = SECOND / 2};
    failure = failure_of(&silent);
    assert_int_equal(failure.layer, NET_TLS);
    assert_true(failure.timed_out);

    listener_close(TAKE(server.listener));
    failure = failure_of(&(struct stream_target){.host = "localhost", .port = server.port});
    assert_int_equal(failure.layer, NET_CONNECT);
    assert_contains(failure.error.message, "connect to localhost:");
}

static void count_and_close(int fd, UNUSED const struct ip *peer, void *context)
{
    ++*(int *)context;
    close(fd);
}

TEST(a_taken_port_is_named)
{
    AUTO(raw_server_close) struct raw_server server;
    raw_server_open(&server);
    struct listen_address address = LOOPBACK;
    address.port = server.port;
    struct error err;
    assert_null(listener_open(&address, count_and_close, NULL, &err));
    AUTO(free_text)
    char *expected = text_format("listen on 127.0.0.1:%d: another program is using this port", server.port);
    assert_string_equal(err.message, expected);
    assert_int_equal(err.kind, ERROR_CONFLICT);
}

TEST(a_stale_socket_file_is_replaced_but_a_live_one_is_not)
{
    char directory[] = "/tmp/muster-net-XXXXXX";
    AUTO(free_text) char *path = text_format("%s/socket", mkdtemp(directory));
    struct sockaddr_storage address;
    socklen_t len = unix_to_sockaddr(path, &address);
    int fd = socket_open(AF_UNIX);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, len), 0);
    close(fd);

    int accepted = 0;
    struct listener *listener =
        listener_open(&(struct listen_address){path}, count_and_close, &accepted, NULL);
    assert_non_null(listener);
    assert_string_equal(failure_of(&(struct stream_target){path}).error.message, "");
    assert_int_equal(accepted, 1);
    assert_null(listener_open(&(struct listen_address){path}, count_and_close, NULL, NULL));
    listener_close(listener);
    assert_int_equal(rmdir(directory), 0);
    loop_finish();
}

TEST(a_listener_rests_while_descriptors_are_short_and_then_carries_on)
{
    int accepted = 0;
    struct listener *listener = listener_open(&LOOPBACK, count_and_close, &accepted, NULL);
    struct sockaddr_storage address;
    socklen_t len = ip_to_sockaddr(&LOOPBACK.ip, listener_port(listener), &address);
    AUTO(close_fd) int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, len), 0);

    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    log_threshold = LOG_ERROR;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    int turns = 0;
    for (nanos end = clock_monotonic() + 200 * MILLISECOND; clock_monotonic() < end; turns++)
        loop_turn();
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(accepted, 0);
    assert_in_range(turns, 1, 10);
    turn_until(accepted == 1);
    listener_close(listener);
    loop_finish();
}

static struct net_failure handshake(struct raw_server *server, struct tls *tls, const char *name)
{
    AUTO(raw_clear) struct raw client;
    size_t number = server->accepted;
    struct stream_target target = {
        .host = "127.0.0.1", .port = server->port, .tls = tls, .server_name = name};
    raw_adopt(&client, stream_connect(&target, NULL, NULL));
    tls_unref(tls);
    turn_until(server->accepted > number);
    raw_send(&server->peers[number], "welcome");
    turn_until(client.closed || client.got.len);
    return client.failure;
}

TEST(both_sides_verify_certificates_and_a_reload_takes_effect)
{
    AUTO(identity_clear) struct identity ours, theirs, stranger;
    identity_make(&ours, "server.test");
    identity_make(&theirs, "client.test");
    identity_make(&stranger, "stranger.test");
    AUTO(raw_server_close) struct raw_server server;
    raw_server_open(&server);
    server.tls = rig_tls(true, &ours, &theirs);

    assert_string_equal(handshake(&server, rig_tls(false, &theirs, &ours), "server.test").error.message, "");
    assert_contains(handshake(&server, rig_tls(false, &theirs, &ours), "other.test").error.message,
                    "hostname mismatch");
    assert_contains(handshake(&server, rig_tls(false, &theirs, &stranger), NULL).error.message,
                    "self-signed");
    assert_contains(handshake(&server, rig_tls(false, NULL, &ours), NULL).error.message,
                    "certificate required");
    assert_contains(handshake(&server, rig_tls(false, &stranger, &ours), NULL).error.message, "unknown ca");

    struct error err;
    struct tls_options options = {.ca_path = stranger.directory,
                                  .cert_file = ours.file,
                                  .key_file = theirs.file,
                                  .verify_client = true};
    assert_null(tls_server_new(&options, &err));
    assert_contains(err.message, "does not belong to certificate file");
    assert_string_equal(handshake(&server, rig_tls(false, &theirs, &ours), NULL).error.message, "");
    options.key_file = ours.file;
    AUTO(unref_tls) struct tls *reloaded = tls_server_new(&options, &err);
    tls_swap(server.tls, reloaded);
    assert_string_equal(handshake(&server, rig_tls(false, &stranger, &ours), NULL).error.message, "");

    assert_null(tls_client_new(&(struct tls_options){.ca_file = "/no/such.pem"}, &err));
    assert_string_equal(err.message, "CA file \"/no/such.pem\": No such file or directory");
}
