/* Network namespaces that a mount keeps alive, where `ip netns` finds them. Everything here blocks. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* The caller frees it. */
char *namespace_path_for(const char *allocation_id);

/* A new namespace with its loopback up; or, with `source`, one more name for an existing one. */
int namespace_create(const char *path, const char *source, struct error *err);
bool namespace_exists(const char *path);
/* Adds them bare, and leaves loopback out. */
int namespace_list_addresses(const char *path, struct strlist *addresses, struct error *err);
/* Harmless when there is none. */
int namespace_remove(const char *path, struct error *err);
