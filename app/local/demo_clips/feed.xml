<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>saidwhen demo</title>
    <description>Made-up news, read by synthetic voices.</description>
    <language>en</language>
    <item><title>Morning markets</title><guid isPermaLink="false">markets</guid><enclosure url="markets.mp4" type="video/mp4"/></item>
    <item><title>Town council</title><guid isPermaLink="false">council</guid><enclosure url="council.mp4" type="video/mp4"/></item>
    <item><title>Science minute</title><guid isPermaLink="false">science</guid><enclosure url="science.mp4" type="video/mp4"/></item>
  </channel>
</rss>
