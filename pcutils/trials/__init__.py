"""From a lab's file or frame to one checked table of trials. Only this folder interprets cells."""
