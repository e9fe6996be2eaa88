#include "model/disk_transfer.h"

static const struct field position_fields[] = {
    {"Path", NULL, &type_bytes, offsetof(struct disk_position, path)},
    {"Offset", NULL, &type_int, offsetof(struct disk_position, offset)},
    {0},
};
const struct type type_disk_position = STRUCT_TYPE(struct disk_position, position_fields);

static const struct field request_fields[] = {
    {"AllocID", NULL, &type_string, offsetof(struct disk_request, allocation_id)},
    {"From", NULL, &type_disk_position, offsetof(struct disk_request, from)},
    {0},
};
const struct type type_disk_request = STRUCT_TYPE(struct disk_request, request_fields);

static const struct type type_entry_kind = ENUM_TYPE("directory", "file", "link");

#define AT(member) offsetof(struct disk_entry, member)
static const struct field entry_fields[] = {
    {"Kind", NULL, &type_entry_kind, AT(kind)},
    {"Path", NULL, &type_bytes, AT(path)},
    {"Mode", NULL, &type_int, AT(mode)},
    {"Owner", NULL, &type_int, AT(owner)},
    {"Group", NULL, &type_int, AT(group)},
    {"Modified", NULL, &type_int, AT(modified)},
    {"Offset", NULL, &type_int, AT(offset)},
    {"Data", NULL, &type_bytes, AT(data)},
    {0},
};
#undef AT
static const struct type type_disk_entry = STRUCT_TYPE(struct disk_entry, entry_fields);

#define AT(member) offsetof(struct disk_page, member)
static const struct field page_fields[] = {
    {"Entries", NULL, LIST_OF(&type_disk_entry), AT(entries)},
    {"Next", NULL, &type_disk_position, AT(next)},
    {"Delay", NULL, &type_string, AT(delay)},
    {"Absence", NULL, &type_string, AT(absence)},
    {0},
};
#undef AT
const struct type type_disk_page = STRUCT_TYPE(struct disk_page, page_fields);
