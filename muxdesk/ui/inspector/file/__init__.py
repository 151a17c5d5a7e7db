"""The viewer: any file of the project, as code, a document or pages of pixels."""
