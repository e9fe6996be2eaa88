/* Gets images into the engine, and removes those that tasks have stopped using. */
#pragma once

#include "model/driver_config.h"
#include "net/loop.h"

struct image_source {
    char *reference;
    bool always_fetch; /* Even if the engine has one of that name. */
    nanos timeout;

    /* From a registry, unless one of the next two is set. */
    struct docker_auth auth;
    bool auth_soft_fail;
    char *archive_folder, *archive; /* A file from `docker save`, which must be beneath the folder. */
    bool is_empty;                  /* An image with no files, made on the spot. */
};

extern const struct type type_image_source;

struct image_request {
    void (*progress)(struct image_request *, const char *message);
    void (*done)(struct image_request *, const struct error *err); /* NULL for success. */

    struct image_fetch *fetch;
    struct link link;
    struct timer timeout;
};

/* Requests for the same source share one fetch, which ends when none of them is left. Set the two
 * callbacks first; neither runs before this returns. */
void image_request_start(struct image_request *request, const struct image_source *source);
/* Harmless on one that is not under way. */
void image_request_cancel(struct image_request *request);

/* Count the containers that use an image, by its ID. */
void image_hold(const char *id);
void image_let_go(const char *id);
void images_close(void);
