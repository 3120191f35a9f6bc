<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-runlens-workspace">
    <comment>RunLens workspace</comment>
    <icon name="runlens"/>
    <glob pattern="*.runlens"/>
  </mime-type>
</mime-info>
