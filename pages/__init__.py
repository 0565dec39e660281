"""One Streamlit page a file, each a render()."""
