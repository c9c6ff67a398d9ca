/* The host's "plain": the CPU's own memory, in huge pages where a block is large. */

#include "base/huge_pages.h"
#include "memory/allocator.h"

enum { HUGE_BLOCK = 4 << 20 };

static rk_status allocate(rk_source *source, size_t room, rk_block *block)
{
    (void)room;
    RK_TRY(rk_driver_allocate(source->device, RK_MEMORY_PLAIN, block->bytes, &block->data));
    if (block->data && block->bytes >= HUGE_BLOCK)
        rk_advise_huge_pages(block->data, block->bytes);
    return RK_OK;
}

static void release(rk_source *source, const rk_block *block)
{
    rk_driver_release(source->device, RK_MEMORY_PLAIN, block->data, block->bytes);
}

const rk_allocator_kind rk_host_allocator = {
    .name = "plain", .host = true, .allocate = allocate, .release = release};
