#include "node/drivers/docker/image_name.h"

#include "base/text.h"

#include <string.h>

const char *image_reference(const char *image)
{
    return text_or(text_after(image, "https://"), text_or_empty(image));
}

char *registry_of_address(const char *address)
{
    const char *host = text_or(text_after(address, "http://"), image_reference(address));
    char *registry = mem_dup(host, strcspn(host, "/"));
    if (text_equal(registry, "index.docker.io") || text_equal(registry, "registry-1.docker.io"))
        text_set(&registry, "docker.io");
    return registry;
}

void image_name_parse(const char *image, struct image_name *name)
{
    char *repository = text_dup(image_reference(image));
    char *digest = strchr(repository, '@');
    if (digest)
        *digest++ = '\0';
    char *tag = strrchr(repository, ':');
    if (tag && strchr(tag, '/'))
        tag = NULL; /* That colon is before a registry's port. */
    if (tag)
        *tag++ = '\0';

    size_t first_len = strcspn(repository, "/");
    bool names_registry = repository[first_len] && (strcspn(repository, ".:") < first_len ||
                                                    text_starts_with(repository, "localhost/"));
    *name = (struct image_name){
        .repository = repository,
        .tag = text_dup(text_or(digest, text_or(tag, "latest"))),
        .registry = registry_of_address(names_registry ? repository : "docker.io"),
    };
}

void image_name_clear(struct image_name *name)
{
    free(name->repository);
    free(name->tag);
    free(name->registry);
    *name = (struct image_name){0};
}
