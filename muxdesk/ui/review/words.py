from muxdesk.ui.markdown.words import Stretches, changed_words, pieces

__all__ = ["Stretches", "changed_words", "pieces"]
