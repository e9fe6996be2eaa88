/* The agent's data directory: made, checked, and held against a second agent. */
#pragma once

#include "base/error.h"

struct data_dir {
    char *path;
    int lock;
    bool temporary;
};

/* With an empty `path`, makes a temporary directory that data_dir_release removes. */
int data_dir_claim(const char *path, struct data_dir *out, struct error *err);
/* Harmless on a zeroed one. */
void data_dir_release(struct data_dir *directory);
