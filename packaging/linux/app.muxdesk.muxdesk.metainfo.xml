<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.muxdesk.muxdesk</id>
  <name>muxdesk</name>
  <summary>Chat with models that run real commands</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <description>
    <p>
      A desktop app for developers who chat with models that run commands and edit files. Noisy
      output is cut to the lines that matter before the model reads it, and every full log stays
      one click away.
    </p>
  </description>
  <launchable type="desktop-id">muxdesk.desktop</launchable>
  <provides>
    <binary>muxdesk</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.3.0" date="2026-12-31"/>
    <release version="0.2.0" date="2026-12-25"/>
    <release version="0.1.0" date="2026-12-25"/>
  </releases>
</component>
