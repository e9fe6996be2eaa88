/* What the clients of all the process's HTTP servers may hold together. Descriptors and memory that they took
 * would be missing for probes, the store and each other, so whoever is slowest or greediest gives way. */
#include "net/http_connection.h"

#include "base/log.h"

#define MAX_INPUT_BYTES ((size_t)64 << 20)
#define MAX_OUTPUT_BYTES ((size_t)64 << 20)
#define SMALL_OUTPUT_BYTES ((size_t)128 << 10)
#define PATIENCE SECOND

/* The connections of one address to one server. */
struct visitor {
    struct list connections;
    size_t count;
    struct link link;
};

/* Each list has its oldest first. */
static struct {
    struct list visitors;
    struct list unfinished; /* Connections whose request has not all come. */
    struct list idle;
    struct list unread; /* Those with much unsent output. */
    size_t connections, input_bytes, output_bytes;
    struct timer output_review;
    const char *mentioned;
    nanos mentioned_at;
} crowd;

static void mention(const char *what)
{
    nanos now = clock_monotonic();
    if (crowd.mentioned && now < crowd.mentioned_at + (crowd.mentioned == what ? MINUTE : SECOND))
        return;
    crowd.mentioned = what;
    crowd.mentioned_at = now;
    log_warn("http", "clients have reached the limit of %s: the slowest and greediest are turned away", what);
}

/* It is freed from the loop, since its owner's callback may touch any other. */
static void drop(struct http_connection *connection)
{
    connection->broken = true;
    crowd_leave(connection);
    connection_changed(connection);
}

/* ---- Descriptors ---- */

static struct http_connection *oldest_stale(const struct list *list)
{
    struct http_connection *oldest = list_head(list, struct http_connection, place.in_wait);
    return oldest && clock_monotonic() - oldest->place.waiting_since > PATIENCE ? oldest : NULL;
}

static struct http_connection *oldest_of_greediest(size_t newcomer_has)
{
    struct visitor *greediest = NULL;
    list_each (visitor, &crowd.visitors, struct visitor, link)
        if (visitor->count > (greediest ? greediest->count : newcomer_has + 1))
            greediest = visitor;
    return greediest ? list_head(&greediest->connections, struct http_connection, place.in_visitor) : NULL;
}

static bool make_room(size_t newcomer_has)
{
    struct http_connection *victim = oldest_stale(&crowd.unfinished);
    if (!victim)
        victim = oldest_of_greediest(newcomer_has);
    if (!victim)
        victim = oldest_stale(&crowd.idle);
    if (victim)
        drop(victim);
    return victim != NULL;
}

static void take_seat(struct http_connection *connection, const char *address)
{
    struct visitor *visitor = dict_get(&connection->server->visitors, address);
    if (!visitor) {
        dict_put(&connection->server->visitors, address, visitor = NEW(struct visitor));
        list_append(&crowd.visitors, &visitor->link);
    }
    list_append(&visitor->connections, &connection->place.in_visitor);
    visitor->count++;
    crowd.connections++;
    crowd_note_wait(connection, WAIT_FOR_REQUEST);
}

int crowd_join(struct http_connection *connection, struct error *err)
{
    struct ip_text address = ip_text(&connection->peer);
    const struct visitor *visitor = dict_get(&connection->server->visitors, address.text);
    size_t has = visitor ? visitor->count : 0,
           may_have = connection->server->options.max_connections_per_client;
    size_t descriptors = descriptor_limit(), limit = descriptors * 3 / 4;
    stream_limit_lingering(descriptors / 32);

    if (may_have && has >= may_have && connection->peer.family != AF_UNSPEC) {
        error_set(err, "%s has reached the limit of %zu connections for one client", address.text, may_have);
        return 429;
    }
    if (crowd.connections >= limit) {
        mention("connections, which is three quarters of the limit on open files");
        if (!make_room(has)) {
            error_set(err,
                      "the agent has reached its limit of %zu connections, three quarters of its limit on "
                      "open files",
                      limit);
            return 503;
        }
    }
    take_seat(connection, address.text);
    return 0;
}

void crowd_leave(struct http_connection *connection)
{
    crowd_note_wait(connection, WAIT_FOR_NOTHING);
    crowd_note_output(connection, 0);
    if (!link_is_listed(&connection->place.in_visitor))
        return;
    struct ip_text address = ip_text(&connection->peer);
    struct visitor *visitor = dict_get(&connection->server->visitors, address.text);
    link_remove(&connection->place.in_visitor);
    crowd.connections--;
    if (--visitor->count > 0)
        return;
    link_remove(&visitor->link);
    free(dict_remove(&connection->server->visitors, address.text));
}

/* ---- Requests that are coming in ---- */

void crowd_note_wait(struct http_connection *connection, enum connection_wait wait)
{
    struct crowd_place *place = &connection->place;
    crowd.input_bytes -= place->input_bytes;
    place->input_bytes = 0;
    link_remove(&place->in_wait);
    if (wait == WAIT_FOR_NOTHING)
        return;
    place->waiting_since = clock_monotonic();
    list_append(wait == WAIT_FOR_REQUEST ? &crowd.unfinished : &crowd.idle, &place->in_wait);
}

void crowd_note_input(struct http_connection *connection, size_t bytes)
{
    connection->place.input_bytes += bytes;
    crowd.input_bytes += bytes;
    while (crowd.input_bytes > MAX_INPUT_BYTES) {
        mention("64 MiB in unfinished requests");
        connection_refuse(
            list_head(&crowd.unfinished, struct http_connection, place.in_wait), 503,
            "the agent has reached its limit of 64 MiB in unfinished requests, and this one was the oldest");
    }
}

/* ---- Replies that are not being read ---- */

/* The largest is not counted, so that one reply of any size can be read at any pace. */
static void review_output(struct timer *timer)
{
    struct http_connection *largest = NULL;
    list_each (connection, &crowd.unread, struct http_connection, place.in_unread) {
        size_t unsent = connection->stream ? stream_unsent(connection->stream) : 0;
        crowd.output_bytes += unsent - connection->place.output_bytes;
        connection->place.output_bytes = unsent;
        if (!largest || unsent > largest->place.output_bytes)
            largest = connection;
    }
    nanos now = clock_monotonic();
    list_each (connection, &crowd.unread, struct http_connection, place.in_unread) {
        if (crowd.output_bytes - largest->place.output_bytes <= MAX_OUTPUT_BYTES ||
            now - connection->place.unread_since < 2 * PATIENCE)
            break;
        if (connection == largest)
            continue;
        mention("64 MiB in replies that they have not read");
        drop(connection);
    }
    if (crowd.output_bytes > MAX_OUTPUT_BYTES)
        timer_set_after(timer, PATIENCE, review_output);
}

void crowd_note_output(struct http_connection *connection, size_t unsent)
{
    struct crowd_place *place = &connection->place;
    size_t bytes = unsent > SMALL_OUTPUT_BYTES ? unsent : 0;
    crowd.output_bytes += bytes - place->output_bytes;
    place->output_bytes = bytes;
    if (!bytes) {
        link_remove(&place->in_unread);
    } else if (!link_is_listed(&place->in_unread)) {
        place->unread_since = clock_monotonic();
        list_append(&crowd.unread, &place->in_unread);
    }
    if (!list_first(&crowd.unread))
        timer_stop(&crowd.output_review);
    else if (crowd.output_bytes > MAX_OUTPUT_BYTES && !timer_is_set(&crowd.output_review))
        timer_set_after(&crowd.output_review, PATIENCE, review_output);
}
