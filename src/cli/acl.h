/* What the commands under `acl` share. */
#pragma once

#include "cli/client.h"
#include "cli/output.h"

/* Shows the answer to a GET of /v1/acl/<folder>, and below it the operand if there is one. */
int acl_get_and_show(struct client *client, const char *folder, void (*print)(const struct value *answer));
/* Deletes what the operand names, under `folder`. */
int acl_delete(struct client *client, const char *folder);
/* Decodes what the operand names, under `folder`, into an empty struct. */
int acl_fetch(struct client *client, const char *folder, const struct type *type, void *object);
