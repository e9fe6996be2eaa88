#include "proxy/wire.h"

#include "proxy/mesh_tls.h"

#include <errno.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RECEIVE_BYTES = 128 * 1024,
    BURST_BYTES = 16 * 1024,
    LARGEST_PAGE = 64 * 1024,
    KEEPALIVE_SECONDS = 60
};

/* Room for what TLS has read ahead and for one more read, so that nothing is left inside it unseen. */
static char received[2 * RECEIVE_BYTES] __attribute__((aligned(LARGEST_PAGE)));
static struct buf records; /* What TLS has written during the call under way. */

/* One proxy runs for each service, and most are quiet most of the time: so what a burst took is given back.
 */
static void on_calm(UNUSED struct timer *timer)
{
    buf_clear(&records);
    madvise(received, sizeof received, MADV_DONTNEED);
    malloc_trim(0);
}

static struct wire_bytes just_received(size_t len)
{
    static struct timer calm;
    if (len >= BURST_BYTES)
        timer_set_after(&calm, SECOND, on_calm);
    return (struct wire_bytes){received, len};
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static int bio_read(BIO *bio, char *out, int size)
{
    struct wire *wire = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t got = wire->may_receive ? recv(wire->fd, out, (size_t)size, 0) : -1;
    if (got < 0 && (!wire->may_receive || would_block()))
        BIO_set_retry_read(bio);
    if (got == 0)
        BIO_set_flags(bio, BIO_FLAGS_IN_EOF);
    wire->may_receive = false;
    return (int)got;
}

static int bio_write(UNUSED BIO *bio, const char *data, int len)
{
    buf_add(&records, data, (size_t)len);
    return len;
}

static long bio_control(BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && BIO_test_flags(bio, BIO_FLAGS_IN_EOF));
}

static const BIO_METHOD *bio_method(void)
{
    static BIO_METHOD *method;
    if (!method) {
        method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "wire");
        BIO_meth_set_read(method, bio_read);
        BIO_meth_set_write(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    return method;
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void wire_open(struct wire *wire, int fd)
{
    *wire = (struct wire){.is_open = true, .fd = fd};
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

void wire_use_tls(struct wire *wire, SSL *ssl)
{
    BIO *bio = BIO_new(bio_method());
    if (!bio)
        abort(); /* Out of memory. */
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    wire->ssl = ssl;

    /* The peer is on another host, which may vanish without a word. */
    set_option(wire->fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(wire->fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
}

void wire_close(struct wire *wire)
{
    if (!wire->is_open)
        return;
    fd_watch_stop(&wire->watch);
    mesh_tls_free(wire->ssl);
    close(wire->fd);
    buf_clear(&wire->unsent);
    *wire = (struct wire){0};
}

void wire_watch(struct wire *wire, bool reads, bool connects, void (*ready)(struct fd_watch *, unsigned))
{
    unsigned events = (reads ? FD_READABLE : 0U) | (connects || wire->unsent.len ? FD_WRITABLE : 0U);
    if (!wire->is_open || events == wire->events)
        return;
    wire->events = events;
    if (events)
        fd_watch_start(&wire->watch, wire->fd, events, ready);
    else
        fd_watch_stop(&wire->watch);
}

static size_t send_some(struct wire *wire, const char *data, size_t len)
{
    ssize_t sent = send(wire->fd, data, len, MSG_NOSIGNAL);
    wire->has_failed |= sent < 0 && !would_block();
    return sent < 0 ? 0 : (size_t)sent;
}

static void send_raw(struct wire *wire, const char *data, size_t len)
{
    size_t sent = len && !wire->unsent.len ? send_some(wire, data, len) : 0;
    if (sent < len)
        buf_add(&wire->unsent, data + sent, len - sent);
}

static void send_records(struct wire *wire)
{
    send_raw(wire, records.data, records.len);
    buf_truncate(&records, 0);
}

void wire_flush(struct wire *wire)
{
    if (wire->unsent.len)
        buf_consume(&wire->unsent, send_some(wire, wire->unsent.data, wire->unsent.len));
    if (wire->unsent.len)
        return;
    buf_clear(&wire->unsent);
    if (wire->is_ending && !wire->has_ended)
        shutdown(wire->fd, SHUT_WR);
}

bool wire_handshake(struct wire *wire)
{
    wire->may_receive = !SSL_in_before(wire->ssl) || SSL_is_server(wire->ssl);
    int result = mesh_tls_handshake(wire->ssl);
    wire->has_failed |= result <= 0 && SSL_get_error(wire->ssl, result) != SSL_ERROR_WANT_READ;
    send_records(wire);
    return result > 0 && !wire->has_failed;
}

static size_t receive_tls(struct wire *wire)
{
    wire->may_receive = true;
    size_t len = 0, got;
    while (len < sizeof received && SSL_read_ex(wire->ssl, received + len, sizeof received - len, &got))
        len += got;
    int problem = len < sizeof received ? SSL_get_error(wire->ssl, 0) : SSL_ERROR_WANT_READ;
    wire->has_ended = problem == SSL_ERROR_ZERO_RETURN;
    wire->has_failed |= !wire->has_ended && problem != SSL_ERROR_WANT_READ;
    send_records(wire);
    return len;
}

struct wire_bytes wire_receive(struct wire *wire)
{
    if (wire->ssl)
        return just_received(receive_tls(wire));
    ssize_t got = recv(wire->fd, received, RECEIVE_BYTES, 0);
    wire->has_ended = got == 0;
    wire->has_failed |= got < 0 && !would_block();
    return just_received(got < 0 ? 0 : (size_t)got);
}

void wire_send(struct wire *wire, struct wire_bytes bytes)
{
    size_t written;
    if (!wire->ssl) {
        send_raw(wire, bytes.data, bytes.len);
    } else if (bytes.len) {
        wire->has_failed |= !SSL_write_ex(wire->ssl, bytes.data, bytes.len, &written);
        send_records(wire);
    }
}

void wire_send_end(struct wire *wire)
{
    wire->is_ending = true;
    if (wire->ssl) {
        SSL_shutdown(wire->ssl);
        send_records(wire);
    }
    wire_flush(wire);
}
