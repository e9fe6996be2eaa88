/* In place of what a node reads from its machine and makes on it: it has no files and no networks. */
#include "base/file.h"
#include "node/directories.h"
#include "node/fingerprint.h"
#include "node/group_network.h"
#include "node/identity.h"
#include "node/registry/services_private.h"
#include "sim/world/world.h"

#include <string.h>

int identity_load(UNUSED const char *state_dir, struct identity *out, UNUSED struct error *err)
{
    *out = (struct identity){1, text_dup(world.current->id.text), text_dup(world.current->id.text)};
    return 0;
}

int fingerprint_machine(struct node *node, UNUSED const struct node_config *config,
                        UNUSED const char *alloc_dir, UNUSED struct error *err)
{
    const char *address = world.current->address;
    node->resources.cpu.shares = node->resources.memory.mb = node->resources.disk.mb = 100000;
    struct node_network *network = vec_add(&node->resources.networks);
    network->mode = text_dup("host");
    *vec_add(&network->addresses) =
        (struct node_address){.family = text_dup(strchr(address, ':') ? "ipv6" : "ipv4"),
                              .alias = text_dup("default"),
                              .address = text_dup(address)};
    return 0;
}

int directory_make(UNUSED const char *path, UNUSED mode_t mode, UNUSED struct error *err)
{
    return 0;
}

/* The link names this in place of realpath. */
char *simulated_realpath(const char *path) __asm__("__wrap_realpath");
char *simulated_realpath(const char *path)
{
    return text_dup(path);
}

void group_network_offer(struct node *node, UNUSED const struct node_config *config)
{
    vec_add(&node->resources.networks)->mode = text_dup("bridge");
}

struct network_job *group_network_set_up(UNUSED struct allocation_runner *runner, UNUSED network_done *done,
                                         UNUSED void *context)
{
    return NULL;
}

struct network_job *group_network_tear_down(UNUSED struct allocation_runner *runner,
                                            UNUSED network_done *done, UNUSED void *context)
{
    return NULL;
}

void mesh_follow(UNUSED struct allocation_services *handle, UNUSED const struct allocation_view *view)
{
}

/* ---- Directories take a moment ---- */

struct directory_job {
    struct timer timer;
    directory_done *done;
    void *context;
};

static void on_done(struct timer *timer)
{
    AUTO(free_memory) struct directory_job *job = CONTAINER_OF(timer, struct directory_job, timer);
    job->done(job->context, NULL);
}

struct directory_job *directories_remove(UNUSED const char *path, directory_done *done, void *context)
{
    struct directory_job *job = NEW(struct directory_job);
    *job = (struct directory_job){.done = done, .context = context};
    timer_set_after(&job->timer, up_to(10 * MILLISECOND), on_done);
    return job;
}

struct directory_job *directories_retire(const char *path, directory_done *done, void *context)
{
    return directories_remove(path, done, context);
}

struct directory_job *directories_make_shared(const char *path, UNUSED const char *previous,
                                              UNUSED const struct strlist *tasks, directory_done *done,
                                              void *context)
{
    return directories_remove(path, done, context);
}

struct directory_job *directories_make_task(const char *path, UNUSED const char *task,
                                            UNUSED bool secrets_in_memory, directory_done *done,
                                            void *context)
{
    return directories_remove(path, done, context);
}

void directory_job_cancel(struct directory_job *job)
{
    if (job)
        timer_stop(&job->timer);
    free(job);
}
