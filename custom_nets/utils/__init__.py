"""Small pieces that several packages share. They import nothing else of lithoseg."""
