/* A namespace: a separate set of jobs and variables, which may be held to some drivers. */
#pragma once

#include "base/error.h"
#include "base/record.h"

struct job;

struct namespace
{
    struct record record;
    char *name, *description, *quota;
    struct namespace_capabilities {
        struct strlist enabled_drivers, disabled_drivers;
    } * capabilities;
    struct value node_pool_configuration; /* Nomad Enterprise's, and refused. */
    struct strmap meta;
};

extern const struct type type_namespace;

int namespace_check(const struct namespace *namespace, struct error *err);
/* Refuses a job that uses a driver which the namespace does not allow. */
int namespace_admit(const struct namespace *namespace, const struct job *job, struct error *err);
