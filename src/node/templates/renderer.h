/* One `template` block of a task: it keeps the block's file current, and knows nothing of restarts. */
#pragma once

#include "net/loop.h"
#include "node/records.h"
#include "node/task_files.h"

struct source_in_use {
    struct subscription *subscription;
    bool is_used; /* By the rendering under way. */
};

struct renderer {
    struct task_runner *task;
    struct task_template spec; /* Its own copy, expanded. */
    size_t number;
    void (*changed)(void *owner); /* Something below has. It may only take note. */
    void *owner;

    bool is_on_disk;
    char *failure;           /* It then does nothing more. */
    char *missing;           /* What it waits for, in words; or NULL. */
    struct strmap variables; /* With `env`, those of the file. */

    struct template *template;
    struct task_path destination;
    MAP(struct source_in_use) sources;
    struct task_file_job *job;
    struct template_mark being_written;
    bool is_stale, is_retrying;
    nanos stale_since, due;
    struct timer timer;
};

/* With `is_on_disk`, the file is from before the agent restarted, and its variables are read back at once. */
void renderer_start(struct renderer *renderer, struct task_runner *task, size_t number, bool is_on_disk,
                    void (*changed)(void *owner), void *owner);
void renderer_clear(struct renderer *renderer);

/* Renders now what `wait` still holds back. With `rewrite`, writes the file even if nothing has changed. */
void renderer_hurry(struct renderer *renderer, bool rewrite);
/* Whether it is reading or writing, or is about to. */
bool renderer_is_busy(const struct renderer *renderer);
/* In the allocation's record, so valid until the next turn of the loop. */
struct template_mark *renderer_mark(const struct renderer *renderer);
