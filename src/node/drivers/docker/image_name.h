/* The parts of a reference to an image. */
#pragma once

#include "base/mem.h"

struct image_name {
    char *repository; /* With its registry, as written. */
    char *tag;        /* A digest, if it has one; "latest" if it has neither. */
    char *registry;   /* "docker.io" if it names none. */
};

/* Without the "https://" that Nomad lets a job put first. */
const char *image_reference(const char *image);
void image_name_parse(const char *image, struct image_name *name);
void image_name_clear(struct image_name *name);

/* The host in a key of a Docker config file, such as "https://index.docker.io/v1/". */
char *registry_of_address(const char *address);
