/* Drops OpenBLAS's constructor, which starts threads and registers a fork handler, and the
 * destructor that goes with it. */
SECTIONS
{
    /DISCARD/ : { *openblas*.a:*(.init_array* .fini_array* .ctors* .dtors*) }
}
INSERT BEFORE .init;
