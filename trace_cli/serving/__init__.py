"""Uploads and live calls, over HTTP and WebSocket."""
