"""Everything that people read: pages, figures, tables, captions and overlays."""
