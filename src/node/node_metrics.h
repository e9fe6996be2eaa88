/* The series of a node and of its tasks, most of them under Nomad's names. node/meter.h measures for them. */
#pragma once

#include "base/metrics.h"

struct allocation_runner;
struct host_usage;
struct node_context;
struct run_usage;
struct task_runner;

/* What a node's allocations add up to. */
struct node_load {
    int64_t cpu, memory, max_memory, disk;
    size_t migrating, pending, running, terminal;
};

void node_load_add(struct node_load *load, const struct allocation_runner *runner);
void node_add_load(const struct node_context *node, const struct node_load *load, struct metric_sheet *sheet);
/* Its restarts, registrations, checks and store. */
void node_add_counts(const struct node_context *node, struct metric_sheet *sheet);

bool sheet_wants_host_usage(struct metric_sheet *sheet);
void node_add_host_usage(const struct node_context *node, const struct host_usage *usage,
                         struct metric_sheet *sheet);

/* Adds what is known without measuring, and gives the task's labels; or NULL, if it ended long ago. */
const struct metric_label *task_add_counts(const struct task_runner *task, struct metric_sheet *sheet);
bool sheet_wants_task_usage(struct metric_sheet *sheet);
void task_add_usage(const struct metric_label *labels, const struct run_usage *usage, double mhz_per_core,
                    struct metric_sheet *sheet);
