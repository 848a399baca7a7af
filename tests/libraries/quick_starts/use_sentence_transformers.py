from report import report
from sentence_transformers import SentenceTransformer

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
embeddings = model.encode(["The weather is lovely.", "It is so sunny!", "He drove to the stadium."])
report("similarities", model.similarity(embeddings, embeddings))
