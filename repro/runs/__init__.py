"""Planning a study, launching its runs, and the records that they leave."""
