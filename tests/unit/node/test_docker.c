#include "base/random.h"
#include "node/drivers/docker/container_spec.h"
#include "node/drivers/docker/image_name.h"
#include "node/drivers/docker/log_cursor.h"
#include "unit/unit.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

TEST(image_names_have_a_repository_a_tag_and_a_registry)
{
    static const char *const cases[][4] = {
        {"redis", "redis", "latest", "docker.io"},
        {"team/app:1.2", "team/app", "1.2", "docker.io"},
        {"localhost/app", "localhost/app", "latest", "localhost"},
        {"host:5000/a/b", "host:5000/a/b", "latest", "host:5000"},
        {"https://hub.example/app:7", "hub.example/app", "7", "hub.example"},
        {"index.docker.io/a/b:1@sha256:ff", "index.docker.io/a/b", "sha256:ff", "docker.io"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(image_name_clear) struct image_name name;
        image_name_parse(cases[i][0], &name);
        assert_string_equal(name.repository, cases[i][1]);
        assert_string_equal(name.tag, cases[i][2]);
        assert_string_equal(name.registry, cases[i][3]);
    }
}

TEST(container_names_are_nomads_and_never_collide)
{
    AUTO(free_text) char *plain = container_name(&(struct run_id){"id", "web_1.a"});
    AUTO(free_text) char *spaced = container_name(&(struct run_id){"id", "a b"});
    AUTO(free_text) char *odd = container_name(&(struct run_id){"id", "a?b"});
    assert_string_equal(plain, "web_1.a-id");
    assert_true(text_starts_with(spaced, "a_b-id-") && text_starts_with(odd, "a_b-id-"));
    assert_string_not_equal(spaced, odd);
}

enum {
    MESSAGES = 200
};

struct message {
    size_t stream;
    nanos time;
    char text[16];
};

static void add_frame(struct buf *out, const struct message *message)
{
    AUTO(free_text) char *stamped = text_format("%s %s", time_text(message->time).text, message->text);
    uint32_t header[] = {htole32((uint32_t)message->stream + 1), htobe32((uint32_t)strlen(stamped))};
    buf_add(out, header, sizeof header);
    buf_add_text(out, stamped);
}

/* The streams are out of order with each other, and messages often share a time. */
static void invent_log(struct random *random, struct message *log, struct buf expected[2])
{
    nanos times[2] = {HOUR, HOUR};
    for (size_t i = 0; i < MESSAGES; i++) {
        size_t stream = random_below(random, 2);
        if (random_below(random, 3) > 0 || times[stream] < times[!stream] - SECOND)
            times[stream] =
                MAX(times[stream] + 1, times[!stream] - SECOND / 2) + (nanos)random_below(random, SECOND);
        log[i] = (struct message){stream, times[stream]};
        snprintf(log[i].text, sizeof log[i].text, "%zu\n", i);
        buf_add_text(&expected[stream], log[i].text);
    }
}

/* One life of an agent: it reads some of the log, and dies at any point between writing and the checkpoint.
 */
static void collect(struct random *random, const struct message *log, struct log_position saved[2],
                    size_t saved_sizes[2], struct buf files[2], bool to_the_end)
{
    AUTO(log_cursor_clear) struct log_cursor cursor = {.positions = {saved[0], saved[1]}};
    for (size_t i = 0; i < 2; i++)
        cursor.positions[i].surplus += (int64_t)(files[i].len - saved_sizes[i]);
    nanos since = log_cursor_rewind(&cursor, false);
    AUTO(buf_clear) struct buf reply = {0};
    for (size_t i = 0; i < MESSAGES; i++)
        if (log[i].time >= since)
            add_frame(&reply, &log[i]);

    for (size_t at = 0, len; at < reply.len; at += len) {
        size_t wanted = 1 + random_below(random, 300);
        len = MIN(reply.len - at, wanted);
        assert_true(log_cursor_take(&cursor, reply.data + at, len));
        bool dies = !to_the_end && random_below(random, 10) == 0;
        for (size_t i = 0; i < 2; i++) {
            size_t written = dies ? random_below(random, cursor.output[i].len + 1) : cursor.output[i].len;
            buf_add(&files[i], buf_text(&cursor.output[i]), written);
            buf_clear(&cursor.output[i]);
        }
        if (dies)
            return;
        for (size_t i = 0; i < 2; i++) {
            saved[i] = cursor.positions[i];
            saved_sizes[i] = files[i].len;
        }
    }
}

TEST(output_is_taken_exactly_once_whenever_the_agent_dies)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct random random = {{seed}};
        struct message log[MESSAGES];
        struct buf expected[2] = {0}, files[2] = {0};
        struct log_position saved[2] = {0};
        size_t saved_sizes[2] = {0};
        invent_log(&random, log, expected);
        for (int life = 0; life <= 5; life++)
            collect(&random, log, saved, saved_sizes, files, life == 5);
        for (size_t i = 0; i < 2; i++) {
            assert_string_equal(buf_text(&files[i]), buf_text(&expected[i]));
            buf_clear(&files[i]);
            buf_clear(&expected[i]);
        }
    }
}

TEST(a_reading_of_the_tail_that_leaves_a_gap_is_refused)
{
    AUTO(log_cursor_clear) struct log_cursor cursor = {.positions = {{.time = HOUR, .bytes_at_time = 2}}};
    AUTO(buf_clear) struct buf reply = {0};
    add_frame(&reply, &(struct message){0, HOUR, "a\n"});
    size_t first_len = reply.len;
    add_frame(&reply, &(struct message){0, HOUR + 1, "b\n"});

    log_cursor_rewind(&cursor, true);
    assert_false(log_cursor_take(&cursor, reply.data + first_len, reply.len - first_len));
    log_cursor_rewind(&cursor, true);
    assert_true(log_cursor_take(&cursor, reply.data, reply.len));
    assert_string_equal(buf_text(&cursor.output[0]), "b\n");
}
