"""Who said what: cut the transcript into excerpts, embed each voice, and cluster the embeddings."""
