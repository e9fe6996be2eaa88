/* Removes an image once no container of ours has used it for gc.image_delay. */
#include "node/drivers/docker/images.h"

#include "base/dict.h"
#include "node/drivers/backend.h"
#include "node/drivers/docker/engine.h"

struct held_image {
    char *id;
    size_t holders;
    struct timer expiry;
};

static struct dict images; /* By ID. */

static void forget(struct held_image *image)
{
    dict_remove(&images, image->id);
    timer_stop(&image->expiry);
    free(image->id);
    free(image);
}

/* Without force, so the engine keeps one that another container uses or that has a second name. */
static void on_expired(struct timer *timer)
{
    struct held_image *image = CONTAINER_OF(timer, struct held_image, expiry);
    engine_callf(NULL, NULL, "DELETE", "/images/%s", image->id);
    forget(image);
}

void image_hold(const char *id)
{
    struct held_image *image = dict_get(&images, id);
    if (!image) {
        image = NEW(struct held_image);
        image->id = text_dup(id);
        dict_put(&images, id, image);
    }
    image->holders++;
    timer_stop(&image->expiry);
}

void image_let_go(const char *id)
{
    const struct docker_plugin_gc *gc = &driver_host.plugins.docker.gc;
    struct held_image *image = dict_get(&images, id);
    if (--image->holders > 0)
        return;
    if (gc->image) /* The container that used it has to go first. */
        timer_set_after(&image->expiry, MAX(gc->image_delay, 2 * SECOND), on_expired);
    else
        forget(image);
}

void images_close(void)
{
    dict_each (image, &images, struct held_image)
        forget(image);
    dict_clear(&images);
}
