<tmfxml>
  <stateProvider id="threads" version="1">
    <eventHandler eventName="sched_switch">
      <stateChange>
        <stateAttribute type="constant" value="CPUs"/><stateAttribute type="eventField" value="cpu"/>
        <stateValue type="eventField" value="next_tid"/>
      </stateChange>
      <stateChange>
        <stateAttribute type="constant" value="Threads"/><stateAttribute type="eventField" value="next_tid"/>
        <stateValue type="string" value="running"/>
      </stateChange>
      <stateChange>
        <if><condition><field name="prev_state"/><stateValue type="long" value="0"/></condition></if>
        <then>
          <stateAttribute type="constant" value="Threads"/><stateAttribute type="eventField" value="prev_tid"/>
          <stateValue type="string" value="preempted"/>
        </then>
        <else>
          <stateAttribute type="constant" value="Threads"/><stateAttribute type="eventField" value="prev_tid"/>
          <stateValue type="string" value="blocked"/>
        </else>
      </stateChange>
    </eventHandler>
  </stateProvider>
  <timeGraphView id="states"><entry path="Threads/*"><display type="self"/></entry></timeGraphView>
</tmfxml>
