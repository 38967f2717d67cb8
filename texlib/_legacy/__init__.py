"""All the code for files that earlier releases wrote. It imports nothing else of texlib's."""
