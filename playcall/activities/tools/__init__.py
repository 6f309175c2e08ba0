"""Tools, behind one seam."""
