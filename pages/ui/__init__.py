"""What pages share: the session, the layout, the editor and widgets."""
